# What the processes of one host share. The job library and the tool link these same objects.
add_library(lull-node-objects OBJECT connect.c doorbell.c rendezvous.c socket.c)
set_target_properties(lull-node-objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(lull-node-objects PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_options(lull-node-objects PRIVATE -fno-plt -fno-semantic-interposition -falign-functions=64)

add_library(lull-node STATIC $<TARGET_OBJECTS:lull-node-objects>)

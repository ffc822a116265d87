# The processes of one host. The job library and the tool link these same objects.
lull_add_objects(lull-node-objects doorbell.c node.c rendezvous.c socket.c)
add_library(lull-node STATIC $<TARGET_OBJECTS:lull-node-objects>)

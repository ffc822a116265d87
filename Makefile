# Shortcuts that install what they need, build with CMake under build/, and run.

FILES ?= $$(find include src examples -name '*.[ch]')
ARGS ?=
PREFIX ?= /usr/local

# $(call build,PRESET)
build = cmake --preset $(1) --log-level=WARNING >/dev/null && cmake --build --preset $(1)

.PHONY: all demo install test test-rdma test-cpus test-arm test-glibc test-conda test-compat torture bench deb lint clean help
.NOTPARALLEL:

help:
	@echo 'make all         build the libraries, the tool and the examples in build/release'
	@echo 'make demo        time an OpenMP program, count words, compare waits [FILES="a b"]'
	@echo 'make install     install it, with sudo if need be                   [PREFIX=/usr/local]'
	@echo 'make test        run the tests                                      [ARGS="-R engine"]'
	@echo 'make test-rdma   run the verbs tests in a QEMU guest'
	@echo 'make test-cpus   run tests in a QEMU guest with 16 CPUs             [ARGS=all]'
	@echo 'make test-arm    cross-build for aarch64, and test under qemu-user'
	@echo 'make test-glibc  build and test against glibc 2.28, with micromamba'
	@echo 'make test-conda  test lull exec on the MPI 5 libraries of conda-forge, with micromamba'
	@echo 'make test-compat run the programs of the latest release, and open its files'
	@echo 'make torture     run all parts together, with injected delays       [ARGS=SECONDS]'
	@echo 'make bench       run the benchmarks beside their peers              [ARGS=pingpong]'
	@echo 'make deb         build a Debian package in build/release'
	@echo 'make lint        run the formatter and the linters'
	@echo 'make clean       remove build/'

all:
	@scripts/setup demo
	@$(call build,release)

demo: all
	@scripts/demo-openmp build/release
	@printf '\nThe commonest words, counted by 4 ranks:\n'
	@build/release/bin/lull run -n 4 build/release/examples/wordcount --top 10 -- $(FILES)
	@echo
	@build/release/bin/lull bench --quick pingpong

install:
	@scripts/setup install
	@$(call build,release)
	@scripts/install build/release $(PREFIX)

test:
	@scripts/setup test
	@$(call build,test)
	ctest --preset test --parallel $$(($$(nproc) + 1)) $(ARGS)

test-rdma:
	@scripts/setup test rdma
	@$(call build,test)
	tests/guest/run build/test rdma $(ARGS)

test-cpus:
	@scripts/setup test rdma
	@$(call build,test)
	tests/guest/run build/test 16-cpus $(or $(ARGS),short)

test-arm:
	@scripts/setup arm
	@scripts/arm-cmocka build/arm/cmocka
	@$(call build,arm)
	ctest --preset arm --parallel $$(nproc) $(ARGS)

test-glibc:
	@scripts/setup test
	@scripts/glibc-2.28 build/glibc-2.28/conda
	@$(call build,glibc-2.28)
	ctest --preset glibc-2.28 --parallel $$(($$(nproc) + 1)) $(ARGS)

test-conda:
	@scripts/setup test
	@$(call build,test) --target lull-cli
	tests/preload/mpi/conda build/test

test-compat:
	@scripts/setup test
	@$(call build,test)
	tests/compat/run build/test

torture:
	@scripts/setup test
	@$(call build,test) --target test-torture
	IPATH_NO_BACKTRACE=1 build/test/tests/test-torture $(or $(ARGS),60 --runs 2)

bench:
	@scripts/setup bench
	@$(call build,bench)
	build/bench/bin/lull bench --peers build/bench/peers $(ARGS)

deb:
	@scripts/setup install deb
	@$(call build,release)
	cd build/release && cpack

lint:
	@scripts/lint

clean:
	rm -rf build

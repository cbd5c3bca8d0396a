# Drives CMake, which is the only description of the build. On Windows, build.ps1 does.
#
#   make            builds ./darknet with whatever libraries are installed
#   make example    sets up, builds, and trains a small detector on pictures that it draws itself
#   make test       sets up, builds, and runs the tests
#   make setup      installs the missing packages on Debian or Ubuntu
#   make windows    cross-compiles build/windows/darknet.exe; `make wine-check` tests it against ./darknet
#   make lint       checks all the code; `make format` repairs its layout
#   make clean      removes what was built
#
# A switch is 1 (fail without it), 0 (leave it out) or empty (use it if it is found): `make GPU=1`.
GPU =
OPENCV =
JPEG =
ONEDNN =
OPENMP =
AVX =
MPI =
NCCL =
# The GPU build always has cuDNN and half precision, so each of these two only means GPU=1.
CUDNN =
CUDNN_HALF =

BUILD = build
JOBS = $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
CMAKE_ARGS =
CTEST_ARGS =
LINUX_DARKNET = ./darknet

switches := GPU OPENCV JPEG ONEDNN OPENMP AVX MPI NCCL

$(foreach name,$(switches) CUDNN CUDNN_HALF,$(if $(filter-out 0 1,$($(name))),\
  $(error $(name)=$($(name)) is not understood. Use $(name)=1 or $(name)=0, or leave it out)))

ifneq ($(filter 1,$(CUDNN) $(CUDNN_HALF)),)
  ifeq ($(strip $(GPU)),0)
    $(error CUDNN=1 and CUDNN_HALF=1 need the GPU build, which GPU=0 turns off. Leave one of them out)
  endif
  override GPU := 1
endif

# Every switch is passed every time, so that one left out returns to AUTO.
setting = $(if $(filter 1,$1),ON,$(if $(filter 0,$1),OFF,AUTO))
settings := $(foreach name,$(switches),-DSTOKER_$(name)=$(call setting,$($(name))))

# $(call build,TESTS,TARGETS). It always configures, which is how a newly installed package is noticed.
# The executable is replaced by renaming, because a run that is in progress may be using it.
define build
	@command -v cmake >/dev/null || { echo 'CMake was not found. Run `make setup`.' >&2; exit 1; }
	@if command -v ninja >/dev/null; then export CMAKE_GENERATOR="$${CMAKE_GENERATOR:-Ninja}"; fi; \
	  cmake --preset default -B $(BUILD) $(settings) -DSTOKER_TESTS=$1 $(CMAKE_ARGS)
	@MAKEFLAGS=--no-print-directory cmake --build $(BUILD) --parallel $(JOBS) --target $2
	@for file in darknet stoker-video.so; do \
	  if [ -e $(BUILD)/$$file ] && ! cmp -s $(BUILD)/$$file $$file; then cp $(BUILD)/$$file $(BUILD)/new && mv $(BUILD)/new $$file; fi; \
	done
endef

# $(call build_windows,TESTS,TARGETS)
define build_windows
	@scripts/setup.sh $(if $(filter ON,$1),--wine,--mingw)
	@cmake --preset mingw -B $(BUILD)/windows -DSTOKER_TESTS=$1 $(CMAKE_ARGS)
	@cmake --build $(BUILD)/windows --parallel $(JOBS) --target $2
endef

.PHONY: all setup example test windows wine-check lint format clean
# The goals share one build folder. The build inside each of them is parallel.
.NOTPARALLEL:

all:
	$(call build,OFF,all)

setup:
	@scripts/setup.sh

example: setup
	$(call build,OFF,all draw_shapes)
	@scripts/example.sh $(BUILD)

test: setup
	$(call build,ON,all)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error $(CTEST_ARGS)

windows:
	$(call build_windows,OFF,darknet)

wine-check:
	$(call build_windows,ON,all draw_shapes)
	scripts/wine_check.py $(LINUX_DARKNET) --build $(BUILD)/windows

lint:
	@BUILD=$(BUILD) JOBS=$(JOBS) scripts/lint.sh

format:
	@BUILD=$(BUILD) scripts/lint.sh --format

clean:
	rm -rf $(BUILD) $(addprefix build-,address bare clang newest thread) darknet stoker-video.so

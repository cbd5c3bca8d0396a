# Drives CMake, which is the only description of the build. On Windows, build.ps1 does.
#
#   make            builds ./darknet, libdarknet.so and libstoker.so with whatever libraries are installed
#   make example    sets up, builds, and trains a small detector on pictures that it draws itself
#   make test       sets up, builds, and runs the tests
#   make setup      installs the missing packages on Debian or Ubuntu
#   make windows    cross-compiles build/windows/darknet.exe and the DLLs; `make wine-check` tests them against ./darknet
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
NVJPEG =
LIBSO =
# The GPU build always has cuDNN and half precision, so each of these two only means GPU=1.
CUDNN =
CUDNN_HALF =
# 1 builds without optimisation, for a debugger.
DEBUG =
# The rest of Darknet's. All is C++ anyway, and there is no support for ZED cameras.
USE_CPP =
ZED_CAMERA =
ZED_CAMERA_v2_8 =

BUILD = build
JOBS = $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
CMAKE_ARGS =
CTEST_ARGS =
LINUX_DARKNET = ./darknet

switches := GPU OPENCV JPEG ONEDNN OPENMP AVX MPI NCCL NVJPEG LIBSO

$(foreach name,$(switches) CUDNN CUDNN_HALF DEBUG USE_CPP ZED_CAMERA ZED_CAMERA_v2_8,$(if $(filter-out 0 1,$($(name))),\
  $(error $(name)=$($(name)) is not understood. Use $(name)=1 or $(name)=0, or leave it out)))

$(foreach name,ZED_CAMERA ZED_CAMERA_v2_8,$(if $(filter 1,$($(name))),\
  $(error $(name)=1 cannot be met: Stoker has no support for ZED cameras. Leave it out)))

# $(call refuse,NAME,ADVICE), for Darknet's settings of its compilers. The environment may have these names by chance.
refuse = $(if $(filter command,$(origin $1)),$(error $1 is not used here. $2))
$(call refuse,ARCH,Leave it out to build for all GPUs; or give CMAKE_ARGS=-DCMAKE_CUDA_ARCHITECTURES=86 for one)
$(call refuse,NVCC,Give CUDACXX=$(NVCC))
ifeq ($(origin CXX),default)
  $(foreach name,CC CPP,$(call refuse,$(name),Give the C++ compiler as CXX))
endif
ifeq ($(origin CXXFLAGS),undefined)
  $(foreach name,OPTS COMMON CFLAGS,$(call refuse,$(name),Give the compiler's flags as CXXFLAGS))
endif

ifneq ($(filter 1,$(CUDNN) $(CUDNN_HALF)),)
  ifeq ($(strip $(GPU)),0)
    $(error CUDNN=1 and CUDNN_HALF=1 need the GPU build, which GPU=0 turns off. Leave one of them out)
  endif
  override GPU := 1
endif
ifeq ($(strip $(GPU))$(filter 0,$(CUDNN)),10)
  $(warning CUDNN=0 has no effect: the GPU build always uses cuDNN)
endif
ifeq ($(strip $(GPU))$(filter 0,$(CUDNN_HALF)),10)
  $(warning CUDNN_HALF=0 has no effect on the build. To train without half precision, run with -precision fp32)
endif

# Every switch is passed every time, so that one left out returns to AUTO.
setting = $(if $(filter 1,$1),ON,$(if $(filter 0,$1),OFF,AUTO))
settings := $(foreach name,$(switches),-DSTOKER_$(name)=$(call setting,$($(name))))
settings += -DCMAKE_BUILD_TYPE=$(if $(filter 1,$(DEBUG)),Debug,Release)

products := darknet stoker-video.so stoker-window.so libdarknet.so libstoker.so.1

# $(call build,TESTS,TARGETS). It always configures, which is how a newly installed package is noticed.
# Each product is replaced by renaming, because a run that is in progress may be using it.
define build
	@command -v cmake >/dev/null || { echo 'CMake was not found. Run `make setup`.' >&2; exit 1; }
	@if command -v ninja >/dev/null; then export CMAKE_GENERATOR="$${CMAKE_GENERATOR:-Ninja}"; fi; \
	  cmake --preset default -B $(BUILD) $(settings) -DSTOKER_TESTS=$1 $(CMAKE_ARGS)
	@MAKEFLAGS=--no-print-directory cmake --build $(BUILD) --parallel $(JOBS) --target $2
	@for file in $(products); do \
	  if [ -e $(BUILD)/$$file ] && ! cmp -s $(BUILD)/$$file $$file; then cp $(BUILD)/$$file $(BUILD)/new && mv $(BUILD)/new $$file; fi; \
	done
	@if [ -e libstoker.so.1 ]; then ln -sf libstoker.so.1 libstoker.so; fi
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
	$(call build_windows,OFF,all)

wine-check:
	$(call build_windows,ON,all draw_shapes)
	scripts/wine_check.py $(LINUX_DARKNET) --build $(BUILD)/windows

lint:
	@BUILD=$(BUILD) JOBS=$(JOBS) scripts/lint.sh

format:
	@BUILD=$(BUILD) scripts/lint.sh --format

clean:
	rm -rf $(BUILD) $(addprefix build-,address bare clang newest thread python-*) $(products) libstoker.so

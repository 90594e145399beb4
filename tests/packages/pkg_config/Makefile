here := $(dir $(lastword $(MAKEFILE_LIST)))
VPATH := $(here).. $(here)../../../examples

CPPFLAGS += $(shell pkg-config --cflags rushlight)
CXXFLAGS += -std=c++20
LDLIBS += $(shell pkg-config --libs rushlight) -Wl,-rpath,$(shell pkg-config --variable=libdir rushlight)

all: solve line_fit

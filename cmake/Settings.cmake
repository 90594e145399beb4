# Compiler settings that every target of the project shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# -O3 makes the library larger and slower to build, and no faster: its vector code is explicit.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
# An outer project that names no build type still gets a fast library.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  string(APPEND CMAKE_CXX_FLAGS " ${CMAKE_CXX_FLAGS_RELEASE}")
endif()

find_program(RUSHLIGHT_CCACHE ccache)
if(RUSHLIGHT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without these settings it would cache nothing that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1
                                  CCACHE_INODECACHE=1 "${RUSHLIGHT_CCACHE}")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fpch-preprocess>)
  elseif(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:SHELL:-Xclang -fno-pch-timestamp>")
  endif()
endif()

# Reading headers would take half of the build's time, so each target has these and its own precompiled.
set(RUSHLIGHT_COMMON_HEADERS
    <algorithm> <array> <atomic> <bitset> <cmath> <complex> <memory> <mutex> <optional> <span>
    <string> <tuple> <variant> <vector>)

add_library(rushlight_warnings INTERFACE)
target_compile_options(rushlight_warnings INTERFACE -Wall -Wextra -Wshadow
                                                    $<$<BOOL:${RUSHLIGHT_WERROR}>:-Werror>)

# Clang 19 warns of the deprecated function that std::stable_sort calls in libstdc++ 12.
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang" AND NOT RUSHLIGHT_SANITIZE
   AND CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES MATCHES "/c\\+\\+/12")
  target_compile_options(rushlight_warnings INTERFACE -Wno-deprecated-declarations)
endif()

# What the library's own sources, and tests of its internals, are compiled with.
add_library(rushlight_internal INTERFACE)
target_include_directories(
  rushlight_internal INTERFACE "${PROJECT_SOURCE_DIR}/include" "${CMAKE_CURRENT_SOURCE_DIR}"
                               "${RUSHLIGHT_GENERATED}/include" "${RUSHLIGHT_GENERATED}/src")
# The error bounds in src/math count every rounding, so the compiler must fuse nothing by itself.
target_compile_options(
  rushlight_internal INTERFACE -ffp-contract=off -fno-math-errno -fno-semantic-interposition
                               -ffunction-sections -fdata-sections)
target_link_libraries(rushlight_internal INTERFACE rushlight_warnings fmt::fmt Threads::Threads
                                                   ${CMAKE_DL_LIBS})

# All layers' objects and their dependencies.
add_library(rushlight_objects INTERFACE)
target_link_libraries(rushlight_objects INTERFACE rushlight_internal)

# The layers that may call operators.
set(operator_layers ops io autograd compile profiler nn distributed dispatch c_api)

# Compiles sources as the object library rushlight_<name>, and makes it part of the library.
function(rushlight_layer name)
  add_library(rushlight_${name} OBJECT ${ARGN})
  target_link_libraries(rushlight_${name} PRIVATE rushlight_internal)
  if(NOT name IN_LIST operator_layers)
    target_compile_definitions(rushlight_${name} PRIVATE RUSHLIGHT_BENEATH_OPERATORS)
  endif()
  set_property(TARGET rushlight_objects APPEND PROPERTY INTERFACE_LINK_LIBRARIES rushlight_${name})
  set_property(TARGET rushlight_objects APPEND PROPERTY INTERFACE_SOURCES
                                                        $<TARGET_OBJECTS:rushlight_${name}>)
endfunction()

foreach(layer core ${operator_layers})
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp ${layer}/*/*.cpp)
  rushlight_layer(${layer} ${sources})
endforeach()

# Layers that are compiled alike share the precompiled headers of core, or those of ops.
set(core_headers ${RUSHLIGHT_COMMON_HEADERS} [["core/fail.h"]] [["core/tensors.h"]])
target_precompile_headers(rushlight_core PRIVATE ${core_headers})
target_precompile_headers(rushlight_ops PRIVATE ${core_headers} [["rushlight/generated/functions.h"]])
foreach(layer io autograd compile profiler nn distributed dispatch c_api)
  target_precompile_headers(rushlight_${layer} REUSE_FROM rushlight_ops)
endforeach()
# These name the namespace `cpu`, and there is an operator of that name.
set_source_files_properties(dispatch/backends.cpp dispatch/devices.cpp dispatch/families.cpp
                            distributed/agent.cpp
                            PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

rushlight_guide_fuzzers(io/*.cpp core/device.cpp ops/einsum*.cpp)

file(GLOB definitions "${RUSHLIGHT_GENERATED}/src/generated/*.cpp")
target_sources(rushlight_dispatch PRIVATE ${definitions})
file(GLOB c_functions "${RUSHLIGHT_GENERATED}/src/generated/c_api/*.cpp")
target_sources(rushlight_c_api PRIVATE ${c_functions})
set_source_files_properties(c_api/library.cpp PROPERTIES COMPILE_DEFINITIONS
                                                         RUSHLIGHT_VERSION="${PROJECT_VERSION}")

add_subdirectory(cpu)
if(RUSHLIGHT_VULKAN OR NOT RUSHLIGHT_CUDA_PROBLEM)
  add_subdirectory(gpu)
else()
  # src/distributed treats MPI as a driver.
  rushlight_layer(gpu gpu/process.cpp)
endif()
add_subdirectory(gpu/cuda)
add_subdirectory(gpu/vulkan)

target_include_directories(rushlight_io SYSTEM PRIVATE ${ZLIB_INCLUDE_DIRS} "${RUSHLIGHT_JSON_INCLUDE}"
                                                       "${RUSHLIGHT_MINIZIP_INCLUDE}")
target_link_libraries(rushlight_io PRIVATE "${RUSHLIGHT_MINIZIP}" ${ZLIB_LIBRARIES})

add_library(rushlight)
add_library(rushlight::rushlight ALIAS rushlight)
target_link_libraries(rushlight PRIVATE $<BUILD_INTERFACE:rushlight_objects>)
target_compile_features(rushlight PUBLIC cxx_std_20)
target_include_directories(rushlight PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<BUILD_INTERFACE:${RUSHLIGHT_GENERATED}/include>)

if(BUILD_SHARED_LIBS)
  # Calls within the library are direct, and all but its public interface stays private.
  set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.map")
  target_link_options(rushlight PRIVATE LINKER:-Bsymbolic-functions LINKER:--gc-sections
                      "LINKER:--version-script=${exports}")
  set_target_properties(rushlight PROPERTIES LINK_DEPENDS "${exports}")
  if(SKBUILD)
    # A wheel can hold no symbolic link, and pip tells the loader of no folder.
    set_target_properties(rushlight PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  else()
    set_target_properties(rushlight PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR})
  endif()
else()
  # A program keeps only the operators and kernel families that it can reach.
  target_link_options(rushlight INTERFACE LINKER:--gc-sections)
endif()

if(RUSHLIGHT_TESTS AND BUILD_SHARED_LIBS AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  rushlight_add_sanitized_slice()
endif()

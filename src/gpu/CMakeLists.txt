file(GLOB sources CONFIGURE_DEPENDS *.cpp builder/*.cpp)
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cpp "${RUSHLIGHT_GENERATED}/src/generated/gpu/*.cpp")
list(FILTER kernels EXCLUDE REGEX "/kernels/map\\.cpp$")
rushlight_layer(gpu ${sources} kernels/map.cpp)
rushlight_layer(gpu_kernels ${kernels})

# Most of this code only traces, once for each kernel, so inlining src/math or optimising it further
# would just cost size and build time. GCC 13 shares no precompiled header between the two levels.
target_compile_options(rushlight_gpu_kernels PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
foreach(layer rushlight_gpu rushlight_gpu_kernels)
  target_compile_definitions(${layer} PRIVATE RUSHLIGHT_INLINE=inline RUSHLIGHT_RARE=inline)
  target_precompile_headers(${layer} PRIVATE ${core_headers} [["gpu/backend.h"]] [["gpu/builder.h"]])
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.cpp builder/*.cpp)
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cpp "${RUSHLIGHT_GENERATED}/src/generated/gpu/*.cpp")
rushlight_layer(gpu ${sources} ${kernels})
target_precompile_headers(rushlight_gpu PRIVATE ${core_headers} [["gpu/backend.h"]] [["gpu/builder.h"]])

# Most of this code only traces, once for each kernel, so inlining src/math or optimising it further
# would just cost size and build time.
target_compile_definitions(rushlight_gpu PRIVATE RUSHLIGHT_INLINE=inline RUSHLIGHT_RARE=inline)
list(FILTER kernels EXCLUDE REGEX "/kernels/map\\.cpp$")
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)

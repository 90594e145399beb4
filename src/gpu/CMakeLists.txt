file(GLOB sources CONFIGURE_DEPENDS *.cpp builder/*.cpp kernels/*.cpp
     "${RUSHLIGHT_GENERATED}/src/generated/gpu/*.cpp")
rushlight_layer(gpu ${sources})
# Here src/math only traces, once for each kernel, so inlining it would just cost size and build time.
target_compile_definitions(rushlight_gpu PRIVATE RUSHLIGHT_INLINE=inline RUSHLIGHT_RARE=inline)

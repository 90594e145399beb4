# Fails if the objects of the instruction set SET define a function that the linker might also give
# to callers on a processor without that set. cpu/instruction_set.h says how to avoid it.

list(FILTER OBJECTS EXCLUDE REGEX "cmake_pch")
execute_process(COMMAND "${NM}" --defined-only --extern-only ${OBJECTS}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [TW] [^\n]+" functions "${symbols}")
if(NOT functions)
  message(FATAL_ERROR "found no functions in ${OBJECTS}")
endif()

# A mangled name gives each namespace after its length. Highway names its own after the set too.
list(FILTER functions EXCLUDE REGEX "[0-9]${SET}|3hwy[0-9]+N_|__clang_call_terminate")
if(functions)
  list(JOIN functions "\n" listing)
  message(FATAL_ERROR "compiled for ${SET}, but shared with all callers:\n${listing}")
endif()

add_executable(beamformer beamformer/beamformer.cpp beamformer/main.cpp beamformer/wav.cpp)
target_link_libraries(beamformer PRIVATE rushlight::rushlight rushlight_warnings)

add_executable(elementwise elementwise.cpp)
target_link_libraries(elementwise PRIVATE rushlight::rushlight rushlight_warnings)

add_executable(line_fit line_fit.c)
target_link_libraries(line_fit PRIVATE rushlight::rushlight rushlight_warnings)
target_compile_options(line_fit PRIVATE -std=c99 -pedantic)

add_executable(data_parallel distributed/data_parallel.cpp)
target_link_libraries(data_parallel PRIVATE rushlight::rushlight rushlight_warnings)

# The models need only rushlight. The programs around them fetch files, split text and read images.
find_package(CURL)
find_library(RUSHLIGHT_PCRE2 pcre2-8)
find_library(RUSHLIGHT_STB stb)
if(NOT CURL_FOUND OR NOT RUSHLIGHT_PCRE2 OR NOT RUSHLIGHT_STB)
  message(STATUS "Leaving out the examples generate and classify. On Debian or Ubuntu they need: "
                 "apt install libcurl4-openssl-dev libpcre2-dev libstb-dev")
  return()
endif()

add_library(published STATIC models/published.cpp)
target_include_directories(published SYSTEM PRIVATE "${RUSHLIGHT_JSON_INCLUDE}")
target_link_libraries(published PUBLIC rushlight::rushlight rushlight_warnings PRIVATE CURL::libcurl)

add_executable(generate models/generate.cpp models/gpt2.cpp models/tokenizer.cpp)
target_link_libraries(generate PRIVATE published "${RUSHLIGHT_PCRE2}")

add_executable(classify models/classify.cpp models/resnet.cpp)
target_link_libraries(classify PRIVATE published "${RUSHLIGHT_STB}")

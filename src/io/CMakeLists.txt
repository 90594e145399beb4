find_package(ZLIB)
find_path(RUSHLIGHT_JSON_INCLUDE nlohmann/json.hpp)
find_path(RUSHLIGHT_MINIZIP_INCLUDE minizip/unzip.h)
find_library(RUSHLIGHT_MINIZIP minizip)
if(NOT ZLIB_FOUND OR NOT RUSHLIGHT_JSON_INCLUDE OR NOT RUSHLIGHT_MINIZIP_INCLUDE OR NOT RUSHLIGHT_MINIZIP)
  message(FATAL_ERROR "zlib, minizip or nlohmann-json is missing. On Debian or Ubuntu: apt install "
                      "zlib1g-dev libminizip-dev nlohmann-json3-dev")
endif()

target_include_directories(rushlight_io SYSTEM PRIVATE ${ZLIB_INCLUDE_DIRS} "${RUSHLIGHT_JSON_INCLUDE}"
                                                       "${RUSHLIGHT_MINIZIP_INCLUDE}")
target_link_libraries(rushlight_io PRIVATE "${RUSHLIGHT_MINIZIP}" ${ZLIB_LIBRARIES})

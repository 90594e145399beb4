add_executable(beamformer beamformer/beamformer.cpp beamformer/main.cpp beamformer/wav.cpp)
target_link_libraries(beamformer PRIVATE rushlight::rushlight rushlight_warnings)

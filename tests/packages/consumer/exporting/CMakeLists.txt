# Exports a static library that links cuload.
cmake_minimum_required(VERSION 3.14)
project(exporting C)
add_subdirectory(third_party/cuload)

add_library(engine STATIC ../main.c)
target_link_libraries(engine PRIVATE cuload::compat)
if(WITH_NVRTC)
    target_link_libraries(engine PRIVATE cuload::nvrtc-compat)
endif()

install(TARGETS engine EXPORT engine)
install(EXPORT engine DESTINATION lib/cmake/engine FILE engine-config.cmake)
export(EXPORT engine)

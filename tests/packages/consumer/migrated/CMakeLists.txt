# Has replaced CUDA::cuda_driver with cuload::compat, and keeps its toolkit.
cmake_minimum_required(VERSION 3.17)
project(migrated C)

if(CULOAD_FOLDER)
    add_subdirectory("${CULOAD_FOLDER}" cuload)
else()
    find_package(cuload REQUIRED)
endif()
find_package(CUDAToolkit REQUIRED)

add_executable(app ../unchanged/app.c)
target_link_libraries(app PRIVATE cuload::compat)

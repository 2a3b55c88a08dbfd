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

add_executable(linker EXCLUDE_FROM_ALL ../nvjitlink.c)
target_compile_definitions(linker PRIVATE COMPAT)
target_link_libraries(linker PRIVATE cuload::nvjitlink-compat)

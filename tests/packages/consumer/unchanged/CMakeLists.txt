# Written for NVIDIA's toolkit.
cmake_minimum_required(VERSION 3.17)
project(unchanged C)
find_package(CUDAToolkit REQUIRED)

add_executable(app app.c)
target_link_libraries(app PRIVATE CUDA::cuda_driver ${CMAKE_DL_LIBS})

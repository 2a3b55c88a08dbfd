# Written for NVIDIA's toolkit.
cmake_minimum_required(VERSION 3.17)
project(unchanged C)
find_package(CUDAToolkit REQUIRED)

add_executable(app app.c)
target_link_libraries(app PRIVATE CUDA::cuda_driver ${CMAKE_DL_LIBS})

# Older versions of CMake do not know this library.
if(NOT TARGET CUDA::nvJitLink)
    find_library(CUDA_nvJitLink_LIBRARY nvJitLink HINTS "${CUDAToolkit_LIBRARY_DIR}")
    add_library(CUDA::nvJitLink INTERFACE IMPORTED)
    target_link_libraries(CUDA::nvJitLink INTERFACE CUDA::toolkit "${CUDA_nvJitLink_LIBRARY}")
endif()

add_custom_target(others)
foreach(library nvrtc nvJitLink nvml)
    string(TOLOWER ${library} name)
    add_executable(${name}-app EXCLUDE_FROM_ALL ../${name}.c)
    target_compile_definitions(${name}-app PRIVATE COMPAT)
    target_link_libraries(${name}-app PRIVATE CUDA::${library})
    add_dependencies(others ${name}-app)
endforeach()

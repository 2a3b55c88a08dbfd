# With `cmake -C`, makes CUDA::cuda_driver, CUDA::nvrtc, CUDA::nvJitLink and CUDA::nvml link cuload.
function(_cuload_answer target flag)
    set(script "${CMAKE_CURRENT_LIST_DIR}/lib${flag}.a")
    if(EXISTS "${script}")
        set(CUDA_${target}_LIBRARY "${script}" CACHE FILEPATH "cuload's -l${flag}" FORCE)
    endif()
endfunction()

_cuload_answer(cuda_driver cuda)
_cuload_answer(nvrtc nvrtc)
_cuload_answer(nvJitLink nvJitLink)
_cuload_answer(nvml nvidia-ml)

# If the project uses a CUDA toolkit, puts its headers behind the stand-ins, which defer to them.
# CUDA::cuda_driver and nvcc would have given those headers, so the program stays the same.
function(_cuload_keep_toolkit target)
    set(found "$<TARGET_PROPERTY:CUDA::toolkit,INTERFACE_INCLUDE_DIRECTORIES>")
    foreach(folder "$<$<TARGET_EXISTS:CUDA::toolkit>:${found}>"
                   ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
        target_include_directories(${target} SYSTEM INTERFACE "$<BUILD_INTERFACE:${folder}>")
    endforeach()
endfunction()

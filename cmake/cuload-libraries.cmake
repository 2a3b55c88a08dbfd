# What cuload's own build and its installed package have in common.
set(_cuload_libraries cuda nvrtc nvjitlink nvml)

# Sets the names of a library. The driver's have no suffix.
macro(_cuload_names library)
    if("${library}" MATCHES "^cuda$")
        set(STEM cuload)
        set(PACKAGE cuload)
        set(target cuload)
        set(compat compat)
        set(stand_ins include/compat)
    else()
        set(STEM cuload_${library})
        set(PACKAGE cuload-${library})
        set(target ${library})
        set(compat ${library}-compat)
        set(stand_ins include/compat-${library})
    endif()
endmacro()

# If the project uses a CUDA toolkit, puts its headers behind the compat headers, which defer to them.
# CUDA::cuda_driver and nvcc would have given those headers, so the program stays the same.
function(_cuload_keep_toolkit target)
    set(found "$<TARGET_PROPERTY:CUDA::toolkit,INTERFACE_INCLUDE_DIRECTORIES>")
    foreach(folder "$<$<TARGET_EXISTS:CUDA::toolkit>:${found}>"
                   ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
        target_include_directories(${target} SYSTEM INTERFACE "$<BUILD_INTERFACE:${folder}>")
    endforeach()
endfunction()

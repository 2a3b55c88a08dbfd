# Fills in the same templates as mk/install.mk.
include(GNUInstallDirs)

set(ARCHIVE "${CMAKE_STATIC_LIBRARY_PREFIX}cuload${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(LIBS "${CMAKE_DL_LIBS}")
list(TRANSFORM LIBS PREPEND -l)
set_target_properties(cuload PROPERTIES DEBUG_POSTFIX "")

# `cmake --install --prefix` comes later, so every path is relative to the file that holds it.
file(RELATIVE_PATH LIB_TO_PREFIX "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_PREFIX}")
file(RELATIVE_PATH LIB_TO_INCLUDE "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
set(LIBDIR "\${pcfiledir}/..")
set(PREFIX "${LIBDIR}/${LIB_TO_PREFIX}")
set(INCLUDEDIR "${LIBDIR}/${LIB_TO_INCLUDE}")

function(cuload_install_templates folder)
    foreach(name IN LISTS ARGN)
        configure_file("cmake/${name}.in" "${name}" @ONLY)
        install(FILES "${PROJECT_BINARY_DIR}/${name}"
                DESTINATION "${CMAKE_INSTALL_LIBDIR}/${folder}")
    endforeach()
endfunction()

cuload_install_templates(pkgconfig cuload.pc cuload-compat.pc)
cuload_install_templates(cmake/cuload cuload-config.cmake cuload-config-version.cmake)
install(TARGETS cuload ARCHIVE DESTINATION "${CMAKE_INSTALL_LIBDIR}")
install(FILES include/cuload.h DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/compat/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/cuload")
install(FILES cmake/cuload-toolkit.cmake DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/cuload")

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    add_library(cuload_pull OBJECT cmake/pull.c)
    set_target_properties(cuload_pull PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
    target_link_libraries(cuload_pull PRIVATE cuload)
    set(drop_in "${CMAKE_INSTALL_LIBDIR}/cuload")
    install(FILES "$<TARGET_OBJECTS:cuload_pull>" DESTINATION "${drop_in}" RENAME cuload-pull.o)
    install(FILES cmake/libcuda.ld DESTINATION "${drop_in}" RENAME libcuda.a)
endif()

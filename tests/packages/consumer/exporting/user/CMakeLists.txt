cmake_minimum_required(VERSION 3.14)
project(user C)
find_package(cuload REQUIRED)
find_package(engine REQUIRED)

# Its main is in the library.
file(WRITE "${PROJECT_BINARY_DIR}/empty.c" "")
add_executable(app "${PROJECT_BINARY_DIR}/empty.c")
target_link_libraries(app PRIVATE engine)

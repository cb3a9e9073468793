# add_subdirectory(${name}), and then target_link_libraries(YOUR_PROGRAM PRIVATE ${target})
cmake_minimum_required(VERSION 3.13)
project(${name} VERSION 1.0.0 LANGUAGES C)

add_library(${target} STATIC src/${name}.c)
target_include_directories(${target} PUBLIC src)
target_compile_features(${target} PRIVATE c_std_99)
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang" AND NOT MSVC)
    # With --gc-sections, the linker then drops the functions that are never called, and their tables.
    target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
    target_link_libraries(${target} PUBLIC m)
endif()

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_CROSSCOMPILING)
    add_executable(${name}_example extras/predict.c)
    target_link_libraries(${name}_example PRIVATE ${target})
endif()

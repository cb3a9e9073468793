# With CMake: add_subdirectory(${name}), and then target_link_libraries(YOUR_PROGRAM PRIVATE ${target})
# With ESP-IDF: put this folder in the project's components/
# With Zephyr: add this folder to EXTRA_ZEPHYR_MODULES before find_package(Zephyr)
if(ESP_PLATFORM AND COMMAND idf_component_register)
    idf_component_register(SRCS "src/${name}.c" INCLUDE_DIRS "src")
    return()
endif()

cmake_minimum_required(VERSION 3.13)
project(${name} VERSION 1.0.0 LANGUAGES C)

add_library(${target} STATIC src/${name}.c)
target_include_directories(${target} PUBLIC src)
if(TARGET zephyr_interface)
    # Zephyr keeps the processor's flags and the C library's here, and not in CMAKE_C_FLAGS.
    target_link_libraries(${target} PRIVATE zephyr_interface)
    return()
endif()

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

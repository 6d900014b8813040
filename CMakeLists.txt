cmake_minimum_required(VERSION 3.22)
project(dpstats VERSION 0.1.0 LANGUAGES C)

option(DPSTATS_CUDA "Build the CUDA backend if nvcc is found" ON)
option(DPSTATS_TESTS "Build the tests" OFF)
option(DPSTATS_WERROR "Treat warnings as errors" OFF)
set(DPSTATS_SANITIZE "" CACHE STRING "A list for -fsanitize, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

include_directories(${CMAKE_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE PROJECT_VERSION="${PROJECT_VERSION}")
set(flags -Wall -Wextra -Wshadow -fno-math-errno)
if(DPSTATS_WERROR)
  list(APPEND flags -Werror)
endif()
if(DPSTATS_SANITIZE)
  list(APPEND flags -fsanitize=${DPSTATS_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${DPSTATS_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${flags}>")

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(name hdf5 jansson lapacke libdeflate libxxhash libzip libzstd)
  pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${name})
endforeach()
pkg_search_module(msgpack REQUIRED IMPORTED_TARGET msgpack-c msgpack)

# One library for each folder. What each may link is the direction of the includes.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_layer(base Threads::Threads PkgConfig::jansson PkgConfig::libxxhash m)
add_layer(formats base PkgConfig::hdf5 PkgConfig::libdeflate PkgConfig::libzip PkgConfig::libzstd
          PkgConfig::msgpack)
add_layer(pack formats)

add_library(cli STATIC tools/cli.c tools/progress_bar.c)
target_link_libraries(cli PUBLIC formats)
add_executable(dppack tools/dppack.c)
target_link_libraries(dppack cli pack)

add_library(h5zstd MODULE formats/pack/zstd_filter.c)
target_include_directories(h5zstd SYSTEM PRIVATE ${hdf5_INCLUDE_DIRS})
target_link_libraries(h5zstd PkgConfig::libzstd)
set_target_properties(h5zstd PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/plugin
                                        C_VISIBILITY_PRESET default)

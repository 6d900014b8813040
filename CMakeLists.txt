cmake_minimum_required(VERSION 3.22)
project(dpstats VERSION 0.1.0 LANGUAGES C)

option(DPSTATS_CUDA "Build the CUDA backend if nvcc is found" ON)
option(DPSTATS_TESTS "Build the tests" OFF)
option(DPSTATS_WERROR "Treat warnings as errors" OFF)
set(DPSTATS_SANITIZE "" CACHE STRING "A list for -fsanitize, such as address,undefined")
set(DPSTATS_CUDA_ARCH all-major CACHE STRING "The GPUs to compile for, as nvcc -arch takes them")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # libraries of a module or conda environment stay found
set(plugin_folder lib/dpstats/plugin) # HDF5 opens every library in it, so it holds no other

include_directories(${CMAKE_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE PROJECT_VERSION="${PROJECT_VERSION}")
set(flags -UNDEBUG -Wall -Wextra -Wshadow -fno-math-errno)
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
foreach(name jansson lapacke libdeflate libmd libxxhash libzip libzstd yaml-0.1)
  pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${name})
endforeach()
# Many builds of these have no pkg-config file, or a broken one.
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_library(LMDB_LIBRARY lmdb REQUIRED)
find_path(LMDB_INCLUDE_DIR lmdb.h REQUIRED)
find_library(MSGPACK_LIBRARY NAMES msgpack-c msgpackc NAMES_PER_DIR REQUIRED)
find_path(MSGPACK_INCLUDE_DIR msgpack.h REQUIRED)
add_library(msgpack INTERFACE)
target_include_directories(msgpack SYSTEM INTERFACE ${MSGPACK_INCLUDE_DIR})
target_link_libraries(msgpack INTERFACE ${MSGPACK_LIBRARY})
add_library(external INTERFACE)
target_include_directories(external SYSTEM INTERFACE ${HDF5_INCLUDE_DIRS} ${LMDB_INCLUDE_DIR})
target_link_libraries(external INTERFACE ${HDF5_LIBRARIES} ${LMDB_LIBRARY})

# One library for each folder. What each may link is the direction of the includes.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/kernels/cpu/[^/]*$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_layer(base msgpack Threads::Threads PkgConfig::jansson PkgConfig::libxxhash PkgConfig::yaml-0.1 m)
add_layer(formats base external PkgConfig::libdeflate PkgConfig::libzip PkgConfig::libzstd)
add_layer(pack formats)
add_layer(kernels base ${CMAKE_DL_LIBS})
add_layer(models kernels)
add_layer(stats formats models PkgConfig::lapacke PkgConfig::libmd)

# The CPU kernels, once for each width of vector.
file(GLOB cpu_sources CONFIGURE_DEPENDS kernels/cpu/*.c)
function(add_cpu_variant target name lanes)
  add_library(cpu_${name} OBJECT ${cpu_sources})
  target_compile_options(cpu_${name} PRIVATE -DCPU_VARIANT=${name} -DCPU_LANES=${lanes} -Wno-psabi
                         "$<$<C_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>"
                         $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:${ARGN}>)
  # Newer gcc fuses a multiply-add in some tile shapes only, so results would depend on the batch.
  target_compile_options(cpu_${name} PRIVATE $<$<C_COMPILER_ID:GNU>:--param=avoid-fma-max-bits=0>)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:cpu_${name}>)
endfunction()
add_cpu_variant(kernels generic 4)
add_cpu_variant(kernels avx2 8 -mavx2 -mfma)
add_cpu_variant(kernels avx512 16 -mavx512f -mfma)

file(GLOB cli_sources CONFIGURE_DEPENDS tools/cli/*.c)
add_library(cli STATIC ${cli_sources})
target_link_libraries(cli PUBLIC formats kernels)
target_compile_definitions(cli PRIVATE PLUGIN_FOLDER="${plugin_folder}")
file(GLOB dppack_sources CONFIGURE_DEPENDS tools/dppack/*.c)
add_executable(dppack ${dppack_sources})
target_link_libraries(dppack cli pack)
file(GLOB dpstats_sources CONFIGURE_DEPENDS tools/dpstats/*.c)
add_library(dpstats_main OBJECT ${dpstats_sources})
target_link_libraries(dpstats_main cli stats)
add_executable(dpstats)
target_link_libraries(dpstats dpstats_main)

add_library(h5zstd MODULE formats/hdf5/zstd_filter.c)
target_include_directories(h5zstd SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
target_link_libraries(h5zstd PkgConfig::libzstd)
set_target_properties(h5zstd PROPERTIES C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/${plugin_folder})

file(GLOB cuda_sources CONFIGURE_DEPENDS kernels/cuda/*.cu)
if(DPSTATS_CUDA)
  find_package(CUDAToolkit 11.8)
endif()
if(DPSTATS_CUDA AND CUDAToolkit_FOUND)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "")
  enable_language(CUDA)
  add_library(dpstats-cuda MODULE ${cuda_sources})
  target_link_libraries(dpstats-cuda kernels CUDA::cublas)
  target_compile_options(dpstats-cuda PRIVATE -arch=${DPSTATS_CUDA_ARCH} -Xptxas=-warn-spills
                         $<$<BOOL:${DPSTATS_WERROR}>:-Werror=all-warnings>)
  set_target_properties(dpstats-cuda PROPERTIES CUDA_ARCHITECTURES OFF CUDA_VISIBILITY_PRESET hidden
                                                INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR})
endif()

# For tools/bench, which installs these libraries.
add_executable(products EXCLUDE_FROM_ALL bench/products.c)
target_link_libraries(products kernels xsmm openblas dnnl)

add_subdirectory(packaging)
if(DPSTATS_TESTS)
  add_subdirectory(tests)
endif()

enable_language(CXX)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
find_package(Boost CONFIG REQUIRED COMPONENTS context)

# The CUDA backend's own sources, compiled for the CPU.
file(GLOB stand_in_sources CONFIGURE_DEPENDS stand_in/*.cpp stand_in/*.c)
set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX)
add_library(stand_in OBJECT ${stand_in_sources} ${cuda_sources})
target_include_directories(stand_in PRIVATE stand_in)
target_compile_options(stand_in PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-std=gnu++17>)
target_link_libraries(stand_in Boost::context)

add_executable(dpstats-stand-in)
target_link_libraries(dpstats-stand-in dpstats_main stand_in)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} stand_in cli stats PkgConfig::cmocka)
endforeach()

# The same comparisons on a real card, for tools/gpu-check.
foreach(name operations search)
  add_executable(card_${name} EXCLUDE_FROM_ALL unit/test_${name}.c)
  target_link_libraries(card_${name} kernels PkgConfig::cmocka)
endforeach()

# The shape of the AVX-512 kernels, for processors that lack the instructions.
add_cpu_variant(test_operations wide 16)
target_sources(card_operations PRIVATE $<TARGET_OBJECTS:cpu_wide>)

add_library(faults MODULE faults.c)
target_link_libraries(faults ${CMAKE_DL_LIBS})
set_target_properties(faults PROPERTIES C_VISIBILITY_PRESET default)

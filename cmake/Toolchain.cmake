# Compiler settings. They apply to this directory and below, never to a parent project.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  message(FATAL_ERROR "Tare needs Linux on x86-64, not ${CMAKE_SYSTEM_NAME} on ${CMAKE_SYSTEM_PROCESSOR}.")
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_CXX_FLAGS "-O3 -DNDEBUG ${CMAKE_CXX_FLAGS}")  # The parent has chosen nothing, and Tare would crawl.
endif()

# For code in which programs spend little time. It compiles a third faster than -O3.
set(tare_light_optimisation $<$<CONFIG:Release>:-O1>)

find_program(TARE_CCACHE ccache)
if(TARE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With base_dir, and with no checkout's path in __FILE__, one checkout finds the objects of another.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${TARE_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

set(flags -Wall -Wextra -Wpedantic -Wnon-virtual-dtor -march=x86-64-v3 -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
# No result changes with these: they only let loops with a sqrt or a comparison be vectorised.
list(APPEND flags -fno-math-errno -fno-trapping-math)
# Functions of a shared library may then be inlined into one another.
list(APPEND flags -fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND flags -Wno-restrict -Wno-array-bounds)  # GCC 12 raises these falsely inside std::string and std::vector.
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  list(APPEND flags -Wno-deprecated-declarations)  # It reports them inside libstdc++ 12's own std::stable_sort.
endif()
if(TARE_WERROR)
  list(APPEND flags -Werror)
endif()
if(TARE_SANITIZE)
  list(APPEND flags -fsanitize=${TARE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TARE_SANITIZE})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    list(APPEND flags -Wno-maybe-uninitialized)  # GCC raises it falsely in instrumented code.
  endif()
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${flags}>")

# tare_unity(<target>): compiles up to eight files of one folder as one unit, so that they share the time spent on
# headers and templates. Private names must therefore differ within a folder.
function(tare_unity target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TARE_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(LENGTH in_${folder} position)
    list(APPEND in_${folder} ${source})
    math(EXPR group "${position} / 8")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${group})
  endforeach()
endfunction()

# tare_objects(<name> <sources>...): the object library tare_<name>, a part of libtare.
function(tare_objects name)
  add_library(tare_${name} OBJECT ${ARGN})
  tare_unity(tare_${name})
  set_target_properties(tare_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# tare_module(<name> [USES <modules>...] [LINKS <libraries>...])
#
# Compiles <name>/src into libtare. A module sees the headers of the modules that it USES and no others, which is what
# enforces the layering. tare_<name>_headers gives those headers, private ones included, to other targets.
function(tare_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS")
  list(TRANSFORM arg_USES REPLACE "(.+)" "tare_\\1_headers")

  add_library(tare_${name}_headers INTERFACE)
  target_include_directories(tare_${name}_headers INTERFACE include src)
  target_link_libraries(tare_${name}_headers INTERFACE ${arg_USES})

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  tare_objects(${name} ${sources})
  target_link_libraries(tare_${name} PRIVATE tare_${name}_headers ${arg_LINKS})
endfunction()

# tare_back_end(<target>): a library that libtare may load when it runs, and that lies beside it.
function(tare_back_end target)
  target_link_libraries(${target} PRIVATE "$<LINK_ONLY:tare>")
  if(NOT TARE_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(tare_back_ends ${target})
  set_property(TARGET tare_back_ends APPEND PROPERTY BACK_ENDS ${target})
endfunction()

# tare_program(<name> <sources>...): an executable in bin/ that, like a user's, sees only the public headers.
function(tare_program name)
  add_executable(${name} ${ARGN})
  if(ARGC GREATER 2)
    tare_unity(${name})
  endif()
  target_link_libraries(${name} PRIVATE tare::tare)
  add_dependencies(${name} tare_hub)
  if(TARGET tare_mpi)
    add_dependencies(${name} tare_mpi)
  endif()
endfunction()

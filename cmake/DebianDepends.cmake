# CPack runs this before it packs. Its own search would also take in what the back ends need, which is optional.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
set(scratch ${CPACK_TOPLEVEL_DIRECTORY}/depends)
file(WRITE ${scratch}/debian/control "")
file(GLOB_RECURSE library ${CPACK_TEMPORARY_DIRECTORY}/libtare.so.*)
execute_process(COMMAND dpkg-shlibdeps -O --warnings=0 ${library} WORKING_DIRECTORY ${scratch}
                OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "shlibs:Depends=" "" CPACK_DEBIAN_PACKAGE_DEPENDS "${found}")

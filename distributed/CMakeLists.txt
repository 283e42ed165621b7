tare_module(distributed USES core ops data nn LINKS Threads::Threads ${CMAKE_DL_LIBS})

tare_module(distributed USES core parallel ops compile io data nn LINKS Threads::Threads ${CMAKE_DL_LIBS}
  OPTIONS ${tare_light_optimisation})

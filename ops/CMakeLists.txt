tare_module(ops USES core parallel LINKS Eigen3::Eigen tare_dnnl)
set_source_files_properties(src/common/versions.cpp PROPERTIES COMPILE_DEFINITIONS
                            "TARE_VERSION=\"${PROJECT_VERSION}\";TARE_EIGEN_VERSION=\"${Eigen3_VERSION}\"")

tare_module(ops USES core LINKS Eigen3::Eigen tare_dnnl)

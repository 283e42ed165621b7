// hot_chains NAME TYPE: records one of the element-wise chains that training steps spend their time in, so
// that a test can read the instructions of its generated kernel.
#include <tare/tare.h>

#include <map>

using namespace tare;

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::map<std::string, DType> types{
      {"float32", float32}, {"bfloat16", bfloat16}, {"float16", float16}};
  const DType dtype = types.at(argv[2]);
  set_default_device(Device::cuda());
  const Tensor x = ones({2, 7, 7, 96}, {dtype}), other = x.clone(), bias = ones({96}, {dtype});
  const Tensor mean = ones({96}), gain = ones({96}), shift = ones({96});
  const std::map<std::string, std::function<Tensor()>> chains{
      {"bias_relu", [&] { return relu(x + bias); }},
      {"batch_norm_add_relu",
       [&] { return relu(((x.to(float32) - mean) * gain + shift).to(dtype) + other); }},
      {"product_sum", [&] { return sum(x * other, {0, 1, 2}); }}};
  compile(chains.at(argv[1]))();
  synchronize();
}

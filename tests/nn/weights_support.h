// What the tests of saved weights share.
#pragma once

#include <fstream>
#include <sstream>

#include "support/expect.h"
#include "support/files.h"

namespace tare::test {

/// Holds layers under any names, and has no forward().
struct Holder : nn::Module {
  Holder(std::initializer_list<std::pair<std::string, nn::Layer>> layers) {
    for (const auto& [name, layer] : layers) add_child(name, *layer);
  }
};

/// The values of all parameters and buffers, by name.
inline std::map<std::string, Values> state_of(const nn::Module& model) {
  std::map<std::string, Values> state;
  for (const auto& list : {model.parameters(), model.buffers()}) {
    for (const auto& [name, parameter] : list) state[name] = values(parameter.value());
  }
  return state;
}

inline std::map<std::string, Shape> shapes_in(const std::string& path) {
  std::map<std::string, Shape> shapes;
  for (const nn::TensorInfo& tensor : nn::inspect(path).tensors) shapes[tensor.name] = tensor.shape;
  return shapes;
}

inline std::string content_of(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

/// The bytes of a file with this header.
inline std::string safetensors(const std::string& json, const std::string& data = "") {
  std::string length;
  for (unsigned byte = 0; byte < 8; ++byte) length += static_cast<char>(json.size() >> (8 * byte));
  return length + json + data;
}

/// The bytes of another program's file, in which each tensor holds 0, 1, 2 and so on.
inline std::string counting_file(const std::map<std::string, Shape>& shapes,
                                 const std::string& metadata = "{}") {
  std::ostringstream json;
  std::string data;
  json << R"({"__metadata__":)" << metadata;
  for (const auto& [name, shape] : shapes) {
    const std::size_t start = data.size();
    data.resize(start + 4 * shape.elements());
    counting(shape).copy_to_memory(data.data() + start, data.size() - start);
    json << ",\"" << name << R"(":{"dtype":"F32","shape":)" << shape << R"(,"data_offsets":[)" << start << ','
         << data.size() << "]}";
  }
  return safetensors(json.str() + '}', data);
}

struct WithFile : testing::Test {
  void write(const std::string& content) const { folder.write("model.safetensors", content); }

  Folder folder;
  std::string path = folder.path() + "/model.safetensors";
};

}  // namespace tare::test

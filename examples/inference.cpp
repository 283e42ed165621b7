// Trains and saves a small classifier, then loads it as a server would: several threads make predictions at
// once, sharing one copy of the weights.
#include <tare/tare.h>

#include <filesystem>
#include <future>
#include <iostream>
using namespace tare;

namespace {

nn::Sequential classifier(std::int64_t classes) {
  return {nn::Dense(16, {.activation = nn::relu}), nn::Dense(classes)};
}

void train_and_save(const std::string& path) {
  const data::Vocabulary classes({"south-west", "south-east", "north-west", "north-east"});
  const Tensor points = random_normal({2048, 2}, {.device = Device::cpu()});
  const Tensor labels = (select(points, 1, 0) > 0).to(int64) + 2 * (select(points, 1, 1) > 0).to(int64);
  const nn::Sequential model = classifier(classes.size());
  nn::Trainer(model, nn::Adam({.learning_rate = 0.01}), nn::cross_entropy).fit(points, labels, {.epochs = 2});
  nn::save(model, path, {.vocabularies = {{"classes", classes}}});
}

void serve(const std::string& path) {
  const data::Vocabulary classes = nn::inspect(path).vocabularies.at("classes");
  const nn::Sequential model = classifier(classes.size());
  nn::load(model, path);

  const auto classify = [&](float x, float y) {
    const Tensor scores = nn::predict(model, Tensor::from({x, y}, {1, 2}));
    return classes.word(argmax(scores).item<std::int64_t>());
  };
  std::vector<std::future<std::string>> answers;
  for (const float y : {-1.0F, 1.0F}) {
    for (const float x : {-1.0F, 1.0F}) answers.push_back(std::async(std::launch::async, classify, x, y));
  }
  for (auto& answer : answers) std::cout << answer.get() << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string path = argc > 1 ? argv[1] : "compass.safetensors";
  if (!std::filesystem::exists(path)) train_and_save(path);
  serve(path);
} catch (const std::exception& error) {
  std::cerr << "inference: " << error.what() << '\n';
  return 1;
}

// hub_file MODEL FILE...: prints the path of each file, or "absent". A FILE that ends in "!" must exist. With
// HUB_FILE_THREADS set, that many threads ask at once, through one handle and through handles of their own.
#include <tare/core/error.h>
#include <tare/models/hub.h>

#include <cstdlib>
#include <future>
#include <iostream>
#include <vector>

namespace {

using tare::models::Repository;

std::string paths_of(const Repository& model, const std::vector<std::string>& files) {
  std::string lines;
  for (const std::string& file : files) {
    lines += file.ends_with('!') ? model.file(file.substr(0, file.size() - 1))
                                 : model.find(file).value_or("absent");
    lines += '\n';
  }
  return lines;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) return 2;
  const Repository model(argv[1]);
  const std::vector<std::string> files(argv + 2, argv + argc);
  const char* threads = std::getenv("HUB_FILE_THREADS");
  std::vector<std::future<std::string>> answers;
  for (int i = 0; i < (threads != nullptr ? std::stoi(threads) : 1); ++i) {
    answers.push_back(std::async(std::launch::async, [&, i] {
      return paths_of(i % 2 == 0 ? model : Repository(model.name()), files);
    }));
  }
  for (auto& answer : answers) std::cout << answer.get();
} catch (const tare::FileError& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

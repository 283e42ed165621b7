#include "spoken_digits.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <tare/tare.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

namespace {

using namespace tare;

constexpr int clips = 1500;
constexpr std::array digits = {"zero", "one", "two",   "three", "four",
                               "five", "six", "seven", "eight", "nine"};
constexpr std::array accents = {"en-us", "en", "en-gb-scotland", "en-gb-x-rp", "en-029"};
constexpr std::array voices = {"m1",     "m2",     "m3",    "m4",      "m5",      "m6",   "m7",
                               "m8",     "f1",     "f2",    "f3",      "f4",      "f5",   "klatt",
                               "klatt2", "klatt3", "croak", "grandma", "grandpa", "linda"};

void speak(std::vector<std::string> arguments) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  pid_t child = 0;
  int status = 0;
  if (posix_spawnp(&child, pointers[0], nullptr, nullptr, pointers.data(), environ) != 0)
    throw FileError("found no data: pass --data FILE.csv, or install espeak-ng");
  if (waitpid(child, &status, 0) != child || status != 0)
    throw FileError("espeak-ng could not write " + arguments[2]);
}

}  // namespace

std::string spoken_digits() {
  const char* datasets = std::getenv("TARE_DATASETS");
  const auto folder = std::filesystem::path(datasets != nullptr ? datasets : "datasets") / "spoken-digits";
  std::string list = folder / "transcripts.csv";
  if (std::filesystem::exists(list)) return list;
  std::cerr << fmt::format("espeak-ng is speaking {} strings of digits into {}\n", clips, folder.string());
  std::filesystem::create_directories(folder);

  const auto make_clip = [&](std::int64_t clip, data::Random& random) {
    const auto one_of = [&](const auto& choices) { return choices[random.integer(0, std::ssize(choices))]; };
    std::string words = one_of(digits);
    for (std::int64_t more = random.integer(1, 6); more > 0; --more)
      words += fmt::format(" {}", one_of(digits));
    const std::string file = fmt::format("{:04}.wav", clip), voice = voices[clip % voices.size()];
    speak({"espeak-ng", "-w", folder / file, "-v", fmt::format("{}+{}", one_of(accents), voice), "-s",
           std::to_string(random.integer(130, 200)), "-p", std::to_string(random.integer(25, 75)), words});
    return data::Sample{data::from_text(fmt::format("{},{},{}\n", file, words, voice))};
  };
  std::string rows = "file,transcript,speaker\n";
  for (const data::Sample& row :
       data::from_function(clips, make_clip, {.workers = thread_count(), .seed = 0}))
    rows += data::to_text(row.inputs);
  data::write_file(list, rows);  // Written last, so that an interrupted run starts again from scratch.
  return list;
}

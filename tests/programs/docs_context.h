// What the code in the manual takes for granted.
#pragma once

#include <tare/tare.h>

#include <fstream>
#include <iostream>

#include "../../benchmarks/resnet.h"

using namespace tare;

extern Tensor x, y, w, ids, images, labels, logits, features, lengths, mask;
extern Fields inputs, targets;
extern Device device;
extern data::Dataset train, test, files;
extern data::Dataset::Iterator iterator;
extern data::Vocabulary words;
extern nn::Sequential model, body, encoder;
extern nn::Adam adam;
extern nn::Loss loss;
extern nn::Trainer trainer;
extern nn::Strategy strategy;
extern Tensor initial_state;
data::Sample load(const data::Sample& sample);
data::Sample make_sample(data::Random& random);

struct Tagger : nn::Module {
  explicit Tagger(std::int64_t words);
};

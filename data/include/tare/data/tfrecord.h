// TensorFlow's record files, and the Examples and SequenceExamples in them. See
// docs/reference/array-files.md.
//
//   auto train = data::tfrecords("train-*.tfrecord", {.inputs = {"tokens"}, .targets = {"label"},
//                                                     .shapes = {{"label", {}}}});
//
// Unless it is given a shape, a feature is
//
//   n floats or integers        float32 or int64 [n]
//   one string                  uint8 [length]
//   n strings                   uint8 [n, longest], padded
//   a list of such features     the same after an axis of steps, padded if their numbers of values differ
//
// Padding is zeros, and a padded field is followed by one named "<name>.lengths".
#pragma once

#include <tare/data/sources.h>

#include <map>

namespace tare::data {

struct ExampleOptions {
  std::vector<std::string> inputs = {};  ///< Features, in this order. If empty, all others, sorted by name.
  std::vector<std::string> targets = {};
  std::vector<std::string> weights = {};
  /// How a feature's values are arranged: {} for a scalar, and -1 for an extent that varies. The first axis
  /// of a feature list is its steps. A string is one value, whose bytes add a last axis.
  std::map<std::string, Shape> shapes = {};
  /// For records that lack a feature. Without one, it is an error to lack a feature that is named here.
  Fields defaults = {};
};

/// A stream of the Examples or SequenceExamples in plain, gzip or zlib files. Checksums are verified.
TARE_API Dataset tfrecords(const Files& files, const ExampleOptions& options = {});
/// The inputs are the records as they are, each uint8 [length].
TARE_API Dataset raw_tfrecords(const Files& files);

/// All the features of one serialised Example or SequenceExample.
TARE_API Fields decode_example(std::span<const std::byte> bytes);
TARE_API Sample decode_example(std::span<const std::byte> bytes, const ExampleOptions& options);

/// Floating-point tensors become lists of float32, a uint8 tensor one string, and others lists of int64. With
/// `lists`, whose first axes are steps, it is a SequenceExample.
TARE_API std::vector<std::byte> encode_example(const Fields& features, const Fields& lists = {});

struct TfRecordWriteOptions {
  bool gzip = false;
};

/// The file is replaced at close(), or at the end of the writer's scope. If an exception ends that, the file
/// stays as it was.
class TARE_API TfRecordWriter {
 public:
  explicit TfRecordWriter(const std::string& path, const TfRecordWriteOptions& options = {});
  /// It throws what close() would.
  ~TfRecordWriter() noexcept(false);
  TfRecordWriter(TfRecordWriter&& other) noexcept;
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): it closes the file that it had.
  TfRecordWriter& operator=(TfRecordWriter&& other);

  /// As encode_example() has them.
  void write(const Fields& features, const Fields& lists = {}) { write_raw(encode_example(features, lists)); }
  void write_raw(std::span<const std::byte> record);
  void close();

 private:
  class Output;
  std::unique_ptr<Output> output_;
};

}  // namespace tare::data

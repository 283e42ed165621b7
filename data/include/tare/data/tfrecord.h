// Reads and writes TensorFlow's TFRecord files, and the Example and SequenceExample messages in them. See
// docs/reference/array-files.md.
//
//   auto train = data::tfrecords("train-*.tfrecord", {.inputs = {"tokens"}, .targets = {"label"},
//                                                     .shapes = {{"label", {}}}});
//
// Unless the option `shapes` gives its shape, a feature is converted as follows:
//
//   n floats or integers        float32 or int64 [n]
//   one string                  uint8 [length]
//   n strings                   uint8 [n, longest], padded
//   a list of such features     as above, with a leading axis of steps; uneven steps are padded
//
// Padding consists of zeros. A padded field `x` is followed by a field `x.lengths` that holds its lengths.
#pragma once

#include <tare/data/sources.h>

#include <map>

namespace tare::data {

/// Chooses the features that tfrecords() and decode_example() return, and their shapes.
struct ExampleOptions {
  /// The input features, in this order. If empty, the inputs are all the features that are not targets or
  /// weights, sorted by name. Features that are not chosen are not parsed.
  std::vector<std::string> inputs = {};
  std::vector<std::string> targets = {};
  std::vector<std::string> weights = {};
  /// The shapes of features, by name. Use `{}` for a scalar, and -1 for an axis whose size varies. The first
  /// axis of a feature list counts its steps. A string counts as one value, and its bytes add a last axis.
  std::map<std::string, Shape> shapes = {};
  /// The values to use when a record lacks a feature, or has an empty feature with no type. A single value is
  /// broadcast to the feature's shape. A feature that any of these options names must be in every record or
  /// have a default.
  Fields defaults = {};
};

/// Returns a stream of the Examples or SequenceExamples in TFRecord files, with a named field for each
/// feature. The files may be plain, gzip or zlib.
///
/// Checksums are verified. A damaged record throws a FileError, which Dataset::skip_errors() can skip. If a
/// record's length or the compression is damaged, the rest of that file is lost too.
TARE_API Dataset tfrecords(const Files& files, const ExampleOptions& options = {});
/// Returns a stream of unparsed records. Each sample's input is one record, as uint8 `[length]`.
TARE_API Dataset raw_tfrecords(const Files& files);

/// Parses one serialised Example or SequenceExample, and returns all its features.
TARE_API Fields decode_example(std::span<const std::byte> bytes);
/// Parses one serialised Example or SequenceExample into a sample, as tfrecords() does.
TARE_API Sample decode_example(std::span<const std::byte> bytes, const ExampleOptions& options);

/// Serialises named tensors as an Example. A floating-point tensor becomes a float32 list, a uint8 tensor
/// becomes one string, and any other tensor becomes an int64 list. If `lists` is given, the result is a
/// SequenceExample, and the first axis of each tensor in `lists` counts the steps.
TARE_API std::vector<std::byte> encode_example(const Fields& features, const Fields& lists = {});

/// Options for TfRecordWriter.
struct TfRecordWriteOptions {
  /// Compress the file with gzip.
  bool gzip = false;
};

/// Writes a TFRecord file. The file appears, and replaces any old file, only when close() is called or the
/// writer is destroyed. If the writer is destroyed because of an exception, the old file is kept.
class TARE_API TfRecordWriter {
 public:
  explicit TfRecordWriter(const std::string& path, const TfRecordWriteOptions& options = {});
  /// Closes the file if it is still open, and throws if closing fails.
  ~TfRecordWriter() noexcept(false);
  TfRecordWriter(TfRecordWriter&& other) noexcept;
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): closing the previous file can throw.
  TfRecordWriter& operator=(TfRecordWriter&& other);

  /// Appends one Example, or a SequenceExample if `lists` is given. See encode_example().
  void write(const Fields& features, const Fields& lists = {}) { write_raw(encode_example(features, lists)); }
  /// Appends one record with exactly these bytes.
  void write_raw(std::span<const std::byte> record);
  /// Finishes the file and moves it into place. Any later write or close() throws a ValueError.
  void close();

 private:
  class Output;
  std::unique_ptr<Output> output_;
};

}  // namespace tare::data

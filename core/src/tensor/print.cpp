// Formats a tensor's values as text.
#include <ostream>
#include <vector>

#include "base/fail.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

constexpr std::int64_t most_in_full = 1000;
constexpr std::int64_t edge = 3;

/// Reads only the elements that will be shown, one row at a time, and pads them to a common width at the end.
class Printer {
 public:
  explicit Printer(const Tensor& x) : x_(x), shorten_(x.elements() > most_in_full) {
    if (x.rank() == 0) {
      add_values(spec_of(x).offset, 1, 0);
    } else {
      add_axis(0, spec_of(x).offset);
    }
  }

  std::string result() const {
    std::string all;
    for (const Piece& piece : pieces_) {
      if (piece.is_value) all.append(width_ - piece.text.size(), ' ');
      all += piece.text;
    }
    return all;
  }

 private:
  struct Piece {
    std::string text;
    bool is_value = false;
  };

  void add_axis(int axis, std::int64_t offset) {
    const std::int64_t extent = x_.shape()[axis];
    const int inner_axes = x_.rank() - 1 - axis;
    const std::string separator =
        inner_axes == 0 ? ", " : text(",{}{}", std::string(inner_axes, '\n'), std::string(axis + 1, ' '));
    const auto add_entries = [&](std::int64_t first, std::int64_t count) {
      const std::int64_t stride = x_.strides()[axis];
      if (inner_axes == 0) {
        add_values(offset + first * stride, count, stride);
        return;
      }
      for (std::int64_t i = 0; i < count; ++i) {
        if (i > 0) pieces_.push_back({separator});
        add_axis(axis + 1, offset + (first + i) * stride);
      }
    };

    pieces_.push_back({"["});
    if (shorten_ && extent > 2 * edge) {
      add_entries(0, edge);
      pieces_.push_back({text("{0}...{0}", separator)});
      add_entries(extent - edge, edge);
    } else {
      add_entries(0, extent);
    }
    pieces_.push_back({"]"});
  }

  void add_values(std::int64_t offset, std::int64_t count, std::int64_t stride) {
    const Tensor row = alias(x_, {x_.dtype(), {count}, {stride}, offset});
    std::vector<std::string> values;
    if (is_floating(x_.dtype())) {
      for (const double v : row.to_vector<double>()) values.push_back(text("{:.6g}", v));
    } else if (x_.dtype() == boolean) {
      for (const bool v : row.to_vector<bool>()) values.emplace_back(v ? "true" : "false");
    } else {
      for (const std::int64_t v : row.to_vector<std::int64_t>()) values.push_back(text("{}", v));
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (i > 0) pieces_.push_back({", "});
      width_ = std::max(width_, values[i].size());
      pieces_.push_back({std::move(values[i]), true});
    }
  }

  Tensor x_;
  bool shorten_;
  std::vector<Piece> pieces_;
  std::size_t width_ = 0;
};

std::string values_of(const Tensor& x) {
  if (this_thread.dry_run == nullptr) stop_tracing("prints a tensor");
  if (TensorImpl::of(x).storage->is_released()) return "(released)";
  if (!TensorImpl::of(x).storage->has_memory()) return "(no values)";
  return x.elements() == 0 ? "[]" : Printer(x).result();
}

}  // namespace

std::string to_string(const Tensor& x) {
  if (!x.defined()) return "(undefined)";
  return text("{} {} {} on {}", values_of(x), x.dtype(), x.shape(), x.device());
}

std::ostream& operator<<(std::ostream& out, const Tensor& x) { return out << to_string(x); }

}  // namespace tare

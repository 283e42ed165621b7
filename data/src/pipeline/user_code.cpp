#include "pipeline/user_code.h"

#include <tare/core/memory.h>

#include "base/fail.h"
#include "random/philox.h"

namespace tare::data {
namespace {

template <class... Types>
void throw_same_type(const std::exception& error, const std::string& message) {
  ((dynamic_cast<const Types*>(&error) != nullptr ? throw Types(message) : void()), ...);
}

}  // namespace

void rethrow_at(const Origin& origin) {
  try {
    throw;
  } catch (const OutOfMemory&) {  // This is not the element's fault.
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    const std::string place = to_string(origin);
    const std::string_view what = error.what();
    const std::string message =
        what.starts_with(place + ":") ? std::string(what) : text("{}: {}", place, what);
    throw_same_type<FileError, ShapeError, TypeError, ValueError, IndexError, DeviceError>(error, message);
    std::throw_with_nested(Error(message));
  }
}

Draws::Draws(Randomness& stage, std::uint64_t epoch, std::int64_t element)
    : random_(philox64(stage.seed, epoch, element)),
      stage_(stage),
      scope_(philox64(~stage.seed, epoch, element)) {}

Draws::~Draws() {
  if ((random_.draws() > 0 || scope_.has_drawn()) && !stage_.has_drawn) stage_.has_drawn = true;
}

}  // namespace tare::data

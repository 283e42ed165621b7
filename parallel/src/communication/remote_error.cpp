#include "communication/remote_error.h"

#include <tare/core/memory.h>

#include <nlohmann/json.hpp>

#include "base/fail.h"

namespace tare {
namespace {

using Json = nlohmann::json;

/// Calls `visit` for each error type that carries nothing but its message.
template <class Visit>
void for_plain_types(const Visit& visit) {
  [&]<class... E>(const E*... none) {
    int number = 0;
    (visit(none, number++), ...);
  }.template operator()<ShapeError, TypeError, ValueError, IndexError, DeviceError, GradientError,
                        RecordingError, FileError>({}, {}, {}, {}, {}, {}, {}, {});
}

Json described(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const OutOfMemory& error) {
    const memory::Shortage& shortage = error.shortage();
    return {{"what", error.what()},
            {"request", shortage.request.count()},
            {"smallest_limit", shortage.smallest_limit.value_or(Bytes()).count()}};
  } catch (const NonFiniteError& error) {
    return {{"what", error.what()}, {"step", error.step()}, {"layer", error.layer()}};
  } catch (const ReplicaError& error) {
    return {{"what", error.what()}, {"replica", error.replica()}};
  } catch (const std::exception& error) {
    Json json{{"what", error.what()}};
    for_plain_types([&]<class E>(const E*, int number) {
      if (dynamic_cast<const E*>(&error) != nullptr) json["type"] = number;
    });
    return json;
  } catch (...) {
    return {{"what", "an exception was thrown that is not a std::exception"}};
  }
}

}  // namespace

std::string encode_error(const std::exception_ptr& error) {
  return described(error).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::exception_ptr decode_error(const std::string& encoded, int rank) {
  const Json json = Json::parse(encoded);
  std::string what = json.at("what");
  if (!json.contains("replica") && what.find(text("replica {} ", rank)) == std::string::npos)
    what.insert(std::min(what.find('\n'), what.size()), text(" [on rank {}]", rank));

  if (json.contains("request")) {
    memory::Shortage shortage{.device = default_device(),
                              .request = Bytes(json["request"].get<std::size_t>())};
    if (const std::size_t bytes = json["smallest_limit"]; bytes > 0) shortage.smallest_limit = Bytes(bytes);
    return std::make_exception_ptr(OutOfMemory(shortage, what));
  }
  if (json.contains("step"))
    return std::make_exception_ptr(NonFiniteError(what, json["step"], json["layer"]));
  std::exception_ptr error = std::make_exception_ptr(ReplicaError(json.value("replica", rank), what));
  for_plain_types([&]<class E>(const E*, int number) {
    if (json.value("type", -1) == number) error = std::make_exception_ptr(E(what));
  });
  return error;
}

}  // namespace tare

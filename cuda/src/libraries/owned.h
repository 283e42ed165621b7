// Owns a descriptor that one of NVIDIA's libraries creates and destroys through a pair of functions.
#pragma once

#include <functional>
#include <memory>

#include "libraries/cublas.h"
#include "libraries/cudnn_descriptor.h"

namespace tare::cuda {

template <class Object>
using Owned = std::unique_ptr<Object, std::function<void(Object*)>>;

template <class Status, class Object, class... Parameters, class... Arguments>
Owned<Object> create(Status (*make)(Object**, Parameters...), Status (*destroy)(Object*),
                     Arguments... arguments) {
  Object* object = nullptr;
  check(make(&object, arguments...), "creating a descriptor");
  return {object, destroy};
}

}  // namespace tare::cuda

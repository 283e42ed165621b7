// The text is JSON, as cuDNN's is, but opaque to callers: all of the plan is one string of fields.
#include "simulator/libraries/cudnn_plan_json.h"

#include <iomanip>
#include <set>
#include <sstream>

namespace tare::simulator {
namespace {

constexpr std::string_view fields_key = R"("fields":")", checksum_key = R"(","checksum":)";

struct Writer {
  std::ostringstream text;

  void operator()(const char* role) { text << std::quoted(role, '\'') << ' '; }
  void operator()(double real) { (*this)(std::bit_cast<std::int64_t>(real)); }
  void operator()(auto integer) { text << static_cast<std::int64_t>(integer) << ' '; }
};

struct Reader {
  std::istringstream text;

  std::int64_t next() {
    std::int64_t integer = 0;
    text >> integer;
    return integer;
  }

  void operator()(const char*& role) {
    static std::mutex mutex;
    static auto* const roles = new std::set<std::string>;  // Queued work may outlive the plan.
    std::string name;
    text >> std::quoted(name, '\'');
    const std::lock_guard lock(mutex);
    role = roles->insert(name).first->c_str();
  }
  void operator()(double& real) { real = std::bit_cast<double>(next()); }
  template <class T>
  void operator()(T& integer) {
    integer = static_cast<T>(next());
  }
};

/// All but what its tensors hold.
template <class Visit>
void for_each_field(Fusion& fusion, Visit& visit) {
  const auto each = [&](auto&... fields) { (visit(fields), ...); };
  std::size_t tensor_count = fusion.tensors.size(), step_count = fusion.steps.size();
  each(tensor_count, step_count);
  fusion.tensors.resize(tensor_count);
  fusion.places.resize(tensor_count);
  fusion.steps.resize(step_count);
  for (Fusion::Place& place : fusion.places) visit(place);
  for (Fusion::Step& step : fusion.steps) {
    each(step.kind, step.mode, step.output, step.axis, step.alphas[0], step.alphas[1], step.padding);
    for (int& input : step.inputs) visit(input);
  }
}

/// Both directions go through this one list, so they cannot disagree.
template <class Visit>
void for_each_field(Problem& problem, std::int64_t& engine, Visit& visit) {
  const auto each = [&](auto&... fields) { (visit(fields), ...); };
  Convolution& c = problem.convolution;
  bool is_norm = problem.norm.has_value(), is_fusion = problem.fusion.has_value();
  std::vector<std::pair<std::int64_t, int>> ids(problem.ids.begin(), problem.ids.end());
  std::size_t id_count = ids.size();
  each(engine, is_norm, is_fusion, id_count, problem.compute_type, problem.alpha, problem.beta, c.result,
       c.flips_filter);
  for (int axis = 0; axis < 2; ++axis) each(c.padding[axis], c.stride[axis], c.dilation[axis]);
  if (is_norm) visit((problem.norm ? *problem.norm : problem.norm.emplace()).backward);
  if (is_fusion) for_each_field(problem.fusion ? *problem.fusion : problem.fusion.emplace(), visit);
  for (Operand& tensor : problem.tensors()) {
    each(tensor.role, tensor.type, tensor.alignment);
    for (int axis = 0; axis < 4; ++axis) each(tensor.sizes[axis], tensor.strides[axis]);
  }
  ids.resize(id_count);
  for (auto& [id, index] : ids) each(id, index);
  problem.ids = {ids.begin(), ids.end()};
}

std::string head(int device) {
  return R"({"cudnnVersion":)" + std::to_string(CUDNN_VERSION) + R"(,"smVersion":)" +
         std::to_string(10 * compute_capability(device)) + ",";
}

std::string sealed(const std::string& text) {
  return text + std::string(checksum_key) + std::to_string(std::hash<std::string>()(text)) + "}";
}

}  // namespace

std::string plan_to_json(const Descriptor& plan) {
  Problem problem = plan.problem;
  std::int64_t engine = plan.engine - candidates(problem).data();
  Writer writer;
  writer.text << head(problem.device) << fields_key;
  for_each_field(problem, engine, writer);
  return sealed(writer.text.str());
}

void plan_from_json(Descriptor& plan, std::string json, int device) {
  if (json.ends_with('\0')) json.pop_back();
  const std::string text = json.substr(0, json.rfind(checksum_key));
  require(json == sealed(text), "the plan's text is damaged");
  require(text.starts_with(head(device)), "the plan is for another architecture or version",
          CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH);
  Reader reader{std::istringstream(text.substr(head(device).size() + fields_key.size()))};
  std::int64_t engine = 0;
  for_each_field(plan.problem, engine, reader);
  plan.problem.device = device;
  plan.engine = &candidates(plan.problem)[engine];
}

}  // namespace tare::simulator

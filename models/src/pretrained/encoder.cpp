// Encoder and Classifier, including the choice between a stored classification head and a new one.
#include <tare/core/autograd.h>
#include <tare/models/encoder.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/softmax.h>
#include <tare/ops/view.h>

#include "families/bert.h"
#include "pretrained/origin.h"

namespace tare::models {
namespace {

const Config& encoder_config(const Origin& origin) {
  origin.require(Origin::Kind::encoder);
  return origin.config;
}

std::shared_ptr<const Bert> encoder_for(Origin& origin) {
  auto network = std::make_shared<Bert>(encoder_config(origin), false);
  origin.open_weights();
  // Encoder does not use the pooler, but loads it so that a saved model still has it.
  if (origin.weights.find("pooler.dense.weight", network->layout) != nullptr) {
    const std::int64_t width = network->s.width;
    network->add("pooler.dense", nn::Dense(width, {.under_lora = nn::UnderLora::frozen})).summary({1, width});
  }
  return network;
}

/// Returns the labels in `id2label`. As in transformers, a missing label is called LABEL_0, LABEL_1 and so
/// on.
std::vector<std::string> labels_in(const Config& id2label, std::int64_t count) {
  std::vector<std::string> labels;
  for (std::int64_t i = 0; i < count; ++i)
    labels.push_back(id2label.get(std::to_string(i), fmt::format("LABEL_{}", i)));
  return labels;
}

/// Returns the labels of the head in the model's files, or none if there is no sequence classification head.
std::vector<std::string> stored_labels(const Origin& origin, const Bert& network) {
  const auto head_in = [&](const StoredWeights& file) -> std::int64_t {
    const nn::TensorInfo* head = file.find(network.s.names.head_output + ".weight", network.layout);
    return head != nullptr && head->shape.rank() == 2 && head->shape[1] > 0 ? head->shape[0] : 0;
  };
  Config names = origin.config.section("id2label");
  if (const auto& adapter = origin.adapter_weights; adapter && head_in(*adapter) > 0) {
    if (const auto own = adapter->info.metadata.find("id2label"); own != adapter->info.metadata.end())
      names.json = parse_json(own->second, adapter->path);
    return labels_in(names, head_in(*adapter));
  }
  // Heads for token classification and multiple choice have the same layer name, so check the architecture.
  const auto classes = origin.config.get<std::vector<std::string>>("architectures", {});
  const bool is_for_sequences = classes.empty() || classes[0].ends_with("ForSequenceClassification");
  return labels_in(names, is_for_sequences ? head_in(origin.weights) : 0);
}

void write_labels(Config& config, const std::vector<std::string>& labels) {
  for (const char* key : {"id2label", "label2id", "num_labels", "_num_labels"}) config.json.erase(key);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    config.json["id2label"][std::to_string(i)] = labels[i];
    config.json["label2id"][labels[i]] = i;
  }
}

void check_labels(const std::vector<std::string>& labels) {
  if (std::set(labels.begin(), labels.end()).size() != labels.size())
    refuse<ValueError>("classifier: the labels must be distinct");
  try {
    Config::Json(labels).dump();
  } catch (const Config::Json::exception&) {
    refuse<ValueError>("classifier: the labels must be UTF-8");
  }
}

}  // namespace

Encoder::Encoder(const Repository& model, const ModelOptions& options)
    : Encoder(std::make_shared<Origin>(model, options)) {}

Encoder::Encoder(const std::shared_ptr<Origin>& origin) : Encoder(origin, encoder_for(*origin)) {}

Encoder::Encoder(const std::shared_ptr<Origin>& origin, std::shared_ptr<const Bert> network)
    : Model(*network, origin), network_(std::move(network)) {
  origin->load(*this, *network_);
}

Tensor Encoder::forward(const Tensor& ids) const { return network_->hidden_states(ids); }
Fields Encoder::forward(const Fields& inputs) const { return network_->hidden_states(inputs); }

/// The classifier's network. The first token's hidden state goes through a hidden layer and an output layer.
struct Classifier::Layers final : Bert {
  Layers(Origin& origin, const std::vector<std::string>& wanted)
      : Bert(encoder_config(origin), true), dropout(add("dropout", nn::Dropout(s.head_dropout))) {
    check_labels(wanted);
    origin.open_weights();
    stored = stored_labels(origin, *this);
    labels = wanted.empty() ? stored : wanted;
    if (!std::ranges::is_permutation(labels, stored)) {
      replaced = {s.names.head_output};
      origin.config.json.erase("problem_type");
    }
    if (labels.empty())
      refuse<ValueError>(
          "{} has no head for classifying texts; pass labels to create a new head, and then train it",
          origin.repository.name());
    write_labels(origin.config, labels);
    problem = origin.config.get<std::string>("problem_type", "");
    add_head(origin);
    const std::string& name = s.names.head_hidden;
    const bool is_adapted =
        origin.options.config_only ||
        (origin.adapter_weights && origin.adapter_weights->find(name + ".weight", layout) != nullptr);
    if (replaced.empty() && !is_adapted && std::ranges::count(layout.fresh, name) > 0)
      refuse<FileError>(
          "{}: the classification head depends on the layer '{}', which is missing from the files",
          origin.repository.name(), name);
  }

  /// Reorders the rows of a stored head to match `labels`. Call it after the weights are loaded.
  void put_head_in_order() const {
    if (!replaced.empty() || labels == stored) return;
    const data::Vocabulary rows(stored);
    Ids order;
    for (const std::string& label : labels) order.push_back(rows.id(label));
    const NoGrad no_grad;
    for (const nn::NamedParameter& named : output.value().parameters()) {
      const Tensor value = named.parameter.value();
      value.copy_from(take(value, Tensor::from(order).to(value.device())));
    }
  }

  void add_head(const Origin& origin) {
    const auto layer = [&](const std::string& name, std::int64_t units, const nn::Activation& activation) {
      const nn::TensorInfo* given = origin.weights.find(name + ".weight", layout);
      const bool is_pooler = name.starts_with(prefix);
      const bool is_fresh =
          origin.options.config_only ? !is_pooler : given == nullptr || given->shape != Shape{units, s.width};
      if (is_fresh) layout.fresh.push_back(name);
      const std::string whole = is_pooler ? name : name.substr(0, name.find('.'));
      const bool is_trained = is_fresh || !is_pooler;
      if (is_trained && std::ranges::count(layout.trained, whole) == 0) layout.trained.push_back(whole);
      return add(name, nn::Dense(units, {.activation = activation,
                                         .kernel_initializer = nn::normal(0, 0.02),
                                         .under_lora =
                                             is_trained ? nn::UnderLora::trained : nn::UnderLora::adapted}));
    };
    hidden = layer(s.names.head_hidden, s.width, s.is_distilled() ? nn::relu : nn::tanh);
    output = layer(s.names.head_output, std::ssize(labels), nn::linear);
  }

  Tensor logits(const Fields& inputs) const {
    const Tensor first = select(hidden_states(inputs), 1, 0);
    return output.value()(dropout(hidden.value()(s.is_roberta() ? dropout(first) : first)));
  }

  std::vector<std::string> labels, stored, replaced;
  std::string problem;
  nn::Dropout dropout;
  std::optional<nn::Dense> hidden, output;
};

Classifier::Classifier(const Repository& model, const ClassifierOptions& options)
    : Classifier(std::make_shared<Origin>(
                     model, ModelOptions{options.dropout, options.quantize, options.config_only}),
                 options.labels) {}

Classifier::Classifier(const std::shared_ptr<Origin>& origin, const std::vector<std::string>& labels)
    : Classifier(origin, std::make_shared<const Layers>(*origin, labels)) {}

Classifier::Classifier(const std::shared_ptr<Origin>& origin, std::shared_ptr<const Layers> network)
    : Model(*network, origin), network_(std::move(network)) {
  origin->load(*this, *network_, network_->replaced);
  network_->put_head_in_order();
}

Tensor Classifier::forward(const Tensor& ids) const { return network_->logits(ids); }
Fields Classifier::forward(const Fields& inputs) const { return network_->logits(inputs); }
const std::vector<std::string>& Classifier::labels() const { return network_->labels; }

Tensor Classifier::probabilities(const Tensor& logits) const {
  if (network_->problem == "regression")
    refuse<ValueError>(
        "the model's problem_type is regression, so its outputs cannot be converted to probabilities");
  return labels().size() == 1 || network_->problem == "multi_label_classification" ? sigmoid(logits)
                                                                                   : softmax(logits);
}

Pretrained<Encoder> encoder(const std::string& model, const ModelOptions& options) {
  const Encoder loaded(Repository(model), options);
  return {loaded, Origin::of(loaded).load_tokenizer()};
}

Pretrained<Classifier> classifier(const std::string& model, const ClassifierOptions& options) {
  const Classifier loaded(Repository(model), options);
  return {loaded, Origin::of(loaded).load_tokenizer()};
}

}  // namespace tare::models

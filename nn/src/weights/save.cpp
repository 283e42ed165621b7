// Writing weights files and checkpoints.
#include "base/fail.h"
#include "files/checksum.h"
#include "files/host_tensor.h"
#include "model/names.h"
#include "model/quantized.h"
#include "replica/ranks.h"
#include "weights/checksums.h"
#include "weights/file.h"

namespace tare::nn {
namespace {

/// Returns the entries to write, under their names in the file.
std::vector<Entry> entries_to_save(const Module& model, const SaveOptions& options) {
  std::vector<Entry> entries;
  std::unordered_set<const ParameterState*> seen;
  for (Entry& entry : entries_of(model, options.layout, options.transpose)) {
    if (matches_any(options.skip, entry.name)) continue;
    // A tied parameter is saved under the first name that is not skipped.
    if (options.layout == Layout::tare)
      entry.is_saved = seen.insert(&ParameterState::of(entry.parts[0].parameter)).second;
    entry.name = renamed(entry.name, options.rename);
    if (entry.is_saved) entries.push_back(std::move(entry));
  }
  return entries;
}

void require_shapes(const Module& model, const SaveOptions& options) {
  std::string names;
  for (const NamedParameter& named : ModuleState::of(model).all_parameters()) {
    if (!named.parameter.is_built() && !matches_any(options.skip, named.name))
      names += text("{}'{}'", names.empty() ? "" : ", ", named.name);
  }
  if (!names.empty()) {
    fail<ValueError>(
        "save: there is no shape yet for {}; call the model or its summary() once before saving, so that the "
        "shapes are inferred",
        names);
  }
}

/// Returns the type to save. Weights that are still in 16 bits keep that type, and 8-bit weights are
/// dequantized.
DType type_of(const Entry& entry) {
  if (entry.parts.empty()) return int64;
  const Tensor value = entry.parts.size() == 1 ? existing_value(entry.parts[0].parameter) : Tensor();
  return value.defined() && !is_quantized(value) ? value.dtype() : entry.parts[0].parameter.dtype();
}

TensorInfo describe(const Entry& entry) {
  TensorInfo tensor{entry.name, type_of(entry)};
  for (const Part& part : entry.parts) {
    const Shape& shape = part.parameter.shape();
    if (const std::string why = part.obstacle(shape); !why.empty())
      fail<ValueError>("save: cannot convert '{}' to PyTorch's layout: {}", part.name, why);
    if (&part == entry.parts.data()) {
      tensor.shape = part.shape_in_file(shape);
    } else {
      tensor.shape[0] += shape[0];
    }
  }
  return tensor;
}

struct Item : TensorInPieces {
  bool is_in_pytorch_order = false;
};

Item item_for(const std::string& name, const std::shared_ptr<ShardedTable>& table) {
  Item item{{{name, table->dtype(), table->shape()}, {}, true}};
  for (const ShardedTable::Chunk& chunk : table->chunks())
    item.pieces.emplace_back([=] { return table->read(chunk); });
  return item;
}

Item item_for(const Entry& entry) {
  if (!entry.parts.empty() && table_of(entry.parts[0].parameter) != nullptr)
    return item_for(entry.name, table_of(entry.parts[0].parameter));
  Item item{{describe(entry)}};
  if (entry.parts.empty()) item.pieces.emplace_back([] { return zeros({}, {int64, Device::cpu()}); });
  for (const Part& part : entry.parts) {
    const Tensor value = existing_value(part.parameter);
    const auto add = [&](const auto& fetch) {
      item.pieces.emplace_back([=, dtype = item.info.dtype] { return part.to_file(fetch().to(dtype)); });
    };
    if (!value.defined() || value.rank() != 2 || part.is_transposed) {
      add([parameter = part.parameter] { return value_on_host(parameter); });
      continue;
    }
    for (const Slice& rows : row_chunks(value.shape())) add([=] { return rows_on_host(value, rows); });
  }
  return item;
}

std::vector<Item> items_for(const Module& model, const SaveOptions& options, const Extras* extras) {
  std::vector<Item> items;
  for (const Entry& entry : entries_to_save(model, options)) {
    if (extras != nullptr && entry.name.starts_with(reserved_prefix))
      fail<ValueError>("save_checkpoint: the model has a '{}', but such names are reserved", entry.name);
    const bool is_built = extras == nullptr || entry.parts[0].parameter.is_built();
    items.push_back(is_built ? item_for(entry) : Item{{{"tare.unbuilt." + entry.name, uint8, {0}}}});
    items.back().is_in_pytorch_order =
        options.layout == Layout::tare && ParameterState::of(entry.parts[0].parameter).has_pytorch_order;
  }
  const Extras others = extras != nullptr ? *extras : Extras();
  for (const auto& [name, table] : others.tables)
    items.push_back(item_for(text("{}{}", reserved_prefix, name), table));
  for (const auto& [name, x] : others.tensors) {
    items.push_back({{{text("{}{}", reserved_prefix, name), x.dtype(), x.shape()},
                      {[value = x] { return value.detach().to(Device::cpu()); }}}});
  }
  for (const auto& [name, x] : others.in_pieces)
    items.emplace_back(Item{x}).info.name = text("{}{}", reserved_prefix, name);
  // Write the widest types first. That aligns every tensor, although the format allows no gaps.
  std::ranges::stable_sort(items, std::greater(), [](const Item& item) { return size_of(item.info.dtype); });
  return items;
}

void write_items(const std::vector<Item>& items, const std::string& path, const SaveOptions& options,
                 bool is_checkpoint) {
  std::vector<TensorInfo> tensors;
  std::set<std::string> in_pytorch_order;
  for (const Item& item : items) {
    tensors.push_back(item.info);
    if (item.is_in_pytorch_order) in_pytorch_order.insert(item.info.name);
  }
  if (is_checkpoint) tensors.push_back(checksums_tensor(items.size()));
  const std::string header = encode_header(tensors, options, is_checkpoint, in_pytorch_order);

  ReplacementFile file(path);
  file.write(std::as_bytes(std::span(header)));
  std::vector<std::uint32_t> checksums;
  for (const Item& item : items) {
    std::uint32_t& checksum = checksums.emplace_back();
    for (const auto& piece : item.pieces) {
      const Tensor dense = piece().contiguous();
      const std::span<const std::byte> bytes = data::memory_of(dense);
      checksum = crc32_during(bytes, checksum, [&] { file.write(bytes); });
    }
  }
  write_checksums(file, header, std::move(checksums), is_checkpoint);
  file.commit();
}

/// On a rank that does not write, takes part in fetching the pieces that are sharded over the ranks.
void hand_over_pieces(const std::vector<Item>& items) {
  for (const Item& item : items) {
    for (const auto& piece : item.pieces) {
      if (item.takes_all_ranks) piece();
    }
  }
}

}  // namespace

void write_weights(const Module& model, const std::string& path, const SaveOptions& options,
                   const Extras* extras) {
  const auto is_later = [](const NamedParameter& named) {
    return ParameterState::of(named.parameter).is_from_later_call.load();
  };
  if (std::ranges::any_of(ModuleState::of(model).all_parameters(), is_later)) {
    if (std::filesystem::exists(path)) return;  // The run that is being resumed has written it.
    fail<ValueError>(
        "save: {} is missing and cannot be written again, because the checkpoint folder has only the weights "
        "of later calls of fit(); restore that file, or start again with a new folder",
        path);
  }
  const std::vector<Item> items = items_for(model, options, extras);
  const auto write = [&] { write_items(items, path, options, extras != nullptr); };
  Ranks& ranks = Ranks::of_job();
  if (std::ranges::none_of(items, &Item::takes_all_ranks)) return ranks.once("saving " + path, write);
  ranks.together([&] {
    ranks.meet(text("saving a sharded table or sharded optimizer state, which takes all ranks, in {}", path));
    ranks.is_chief() ? write() : hand_over_pieces(items);
    ranks.meet("the end of saving");
  });
}

void save(const Module& model, const std::string& path, const SaveOptions& options) {
  const FileWork work("saves weights");
  require_shapes(model, options);
  write_weights(model, path, options);
}

}  // namespace tare::nn

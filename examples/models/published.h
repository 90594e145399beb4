#pragma once

// Finds the files of a published model, in a folder or on Hugging Face, and reads those in JSON.

#include <cstdint>
#include <map>
#include <string>

#include "gpt2.h"
#include "tokenizer.h"

namespace published {

/// The path of a file of `model`, which is a folder or a name such as "openai-community/gpt2".
/// Downloads are kept where the Python examples keep theirs.
std::string file_of(const std::string& model, const std::string& name);

gpt2::Config read_config(const std::string& model);
gpt2::Vocabulary read_vocabulary(const std::string& model);
/// The names of an image classifier's classes, by their numbers.
std::map<std::int64_t, std::string> read_class_names(const std::string& model);

}  // namespace published

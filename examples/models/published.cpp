#include "published.h"

#include <curl/curl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace published {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

std::string environment(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

fs::path cache_folder() {
  return fs::path(environment("XDG_CACHE_HOME", environment("HOME", ".") + "/.cache")) /
         "rushlight" / "models";
}

/// Returns what went wrong, if anything did.
std::string download(const std::string& url, const fs::path& path) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(),
                                                                 curl_easy_cleanup);
  std::ofstream file(path, std::ios::binary);
  if (curl == nullptr || !file) return "cannot write " + path.string();
  const curl_write_callback write = [](char* data, std::size_t, std::size_t bytes, void* stream) {
    return static_cast<std::ofstream*>(stream)->write(data, std::streamsize(bytes)) ? bytes : 0;
  };
  char message[CURL_ERROR_SIZE] = "the transfer failed";
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_FAILONERROR, 1L);
  // A transfer that stands still for five minutes is given up.
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_TIME, 300L);
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, message);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, write);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &file);
  if (curl_easy_perform(curl.get()) != CURLE_OK) return message;
  file.close();
  return file ? "" : "cannot write " + path.string();
}

/// Passes the file's content to `read`, and names the file if anything in it is amiss.
template <class Read>
auto read_json(const std::string& model, const std::string& name, Read read) {
  const std::string path = file_of(model, name);
  try {
    return read(Json::parse(std::ifstream(path)));
  } catch (const std::exception& error) {
    throw std::runtime_error("cannot read " + path + ": " + error.what());
  }
}

}  // namespace

std::string file_of(const std::string& model, const std::string& name) {
  const bool is_folder = fs::is_directory(model);
  const fs::path path = (is_folder ? fs::path(model) : cache_folder() / model) / name;
  if (fs::is_regular_file(path)) return path;
  if (is_folder) throw std::runtime_error("the folder " + model + " has no " + name);
  if (model.starts_with('/') || model.starts_with('.') || model.find("..") != std::string::npos)
    throw std::runtime_error("there is no folder " + model);

  const std::string url =
      environment("HF_ENDPOINT", "https://huggingface.co") + '/' + model + "/resolve/main/" + name;
  std::fprintf(stderr, "Fetching %s\n", url.c_str());
  fs::create_directories(path.parent_path());
  // The file gets its name only when it is whole.
  const fs::path partial = path.string() + '.' + std::to_string(getpid()) + ".part";
  if (const std::string error = download(url, partial); !error.empty()) {
    fs::remove(partial);
    throw std::runtime_error(model + " is no folder, and its " + name +
                             " could not be fetched from Hugging Face: " + error);
  }
  fs::rename(partial, path);
  return path;
}

gpt2::Config read_config(const std::string& model) {
  return read_json(model, "config.json", [](const Json& json) {
    const auto size = [&](const std::string& name) {
      const auto value = json.at(name).get<std::int64_t>();
      if (value <= 0) throw std::invalid_argument(name + " is not positive");
      return value;
    };
    return gpt2::Config{size("vocab_size"), size("n_positions"), size("n_embd"), size("n_head"),
                        size("n_layer")};
  });
}

gpt2::Vocabulary read_vocabulary(const std::string& model) {
  return read_json(model, "tokenizer.json", [](const Json& json) {
    gpt2::Vocabulary vocabulary;
    json.at("model").at("vocab").get_to(vocabulary.tokens);
    // Older files have each pair as one string.
    for (const Json& pair : json.at("model").at("merges")) {
      vocabulary.merges.push_back(pair.is_string() ? pair.get<std::string>()
                                                   : pair.at(0).get<std::string>() + ' ' +
                                                         pair.at(1).get<std::string>());
    }
    for (const Json& token : json.at("added_tokens"))
      vocabulary.special_tokens.emplace(token.at("content"), token.at("id"));
    return vocabulary;
  });
}

std::map<std::int64_t, std::string> read_class_names(const std::string& model) {
  return read_json(model, "config.json", [](const Json& json) {
    std::map<std::int64_t, std::string> names;
    for (const auto& item : json.at("id2label").items())
      names.emplace(std::stoll(item.key()), item.value());
    return names;
  });
}

}  // namespace published

//! The providers and model families that are known without any configuration.

use ganger_protocol::value::Wire::{self, Chat, Messages, Responses};

use super::prices::{PriceList, decode};

pub(super) struct Provider {
    pub name: &'static str,
    /// The base URL of each wire, the preferred one first.
    pub endpoints: &'static [(Wire, &'static str)],
    /// Where its key is looked for. With none, it can be used without a key.
    pub key_variables: &'static [&'static str],
    /// The model that a key alone selects.
    pub default_model: Option<&'static str>,
    pub price_list: Option<PriceList>,
}

/// By the provider's id in the price library.
macro_rules! price_list {
    ($id:literal) => {
        Some(PriceList::new(|| decode(include_bytes!(concat!("../../prices/", $id, ".json")))))
    };
}

/// Any server: its address is the `base-url` setting.
pub(super) const COMPATIBLE: &str = "openai-compatible";

/// Where several keys are set, the first provider here is the default.
pub(super) static PROVIDERS: [Provider; 12] = [
    Provider {
        name: "anthropic",
        endpoints: &[(Messages, "https://api.anthropic.com/v1")],
        key_variables: &["ANTHROPIC_API_KEY"],
        default_model: Some("claude-sonnet-5-5"),
        price_list: price_list!("anthropic"),
    },
    Provider {
        name: "openai",
        endpoints: &[(Responses, "https://api.openai.com/v1"), (Chat, "https://api.openai.com/v1")],
        key_variables: &["OPENAI_API_KEY"],
        default_model: Some("gpt-6.1-sol"),
        price_list: price_list!("openai"),
    },
    Provider {
        name: "deepseek",
        endpoints: &[
            (Chat, "https://api.deepseek.com"),
            (Messages, "https://api.deepseek.com/anthropic/v1"),
        ],
        key_variables: &["DEEPSEEK_API_KEY"],
        default_model: Some("deepseek-flash"),
        price_list: price_list!("deepseek"),
    },
    Provider {
        name: "glm",
        endpoints: &[
            (Chat, "https://open.bigmodel.cn/api/paas/v4"),
            (Messages, "https://open.bigmodel.cn/api/anthropic/v1"),
        ],
        key_variables: &["GLM_API_KEY", "ZHIPU_API_KEY"],
        default_model: Some("glm-5.3"),
        price_list: price_list!("zhipuai"),
    },
    Provider {
        name: "zai",
        endpoints: &[
            (Chat, "https://api.z.ai/api/paas/v4"),
            (Messages, "https://api.z.ai/api/anthropic/v1"),
        ],
        key_variables: &["ZAI_API_KEY"],
        default_model: Some("glm-5.3"),
        price_list: price_list!("zai"),
    },
    Provider {
        name: "kimi",
        endpoints: &[
            (Chat, "https://api.moonshot.ai/v1"),
            (Messages, "https://api.moonshot.ai/anthropic/v1"),
        ],
        key_variables: &["KIMI_API_KEY", "MOONSHOT_API_KEY"],
        default_model: Some("kimi-k3"),
        price_list: price_list!("moonshotai"),
    },
    Provider {
        name: "qwen",
        endpoints: &[
            (Chat, "https://dashscope.aliyuncs.com/compatible-mode/v1"),
            (Messages, "https://dashscope.aliyuncs.com/apps/anthropic/v1"),
        ],
        key_variables: &["QWEN_API_KEY", "DASHSCOPE_API_KEY"],
        default_model: Some("qwen3.7-plus"),
        price_list: None,
    },
    Provider {
        name: "step",
        endpoints: &[(Chat, "https://api.stepfun.com/v1")],
        key_variables: &["STEP_API_KEY", "STEPFUN_API_KEY"],
        default_model: Some("step-3.7-flash"),
        price_list: None,
    },
    Provider {
        name: "gemini",
        endpoints: &[(Chat, "https://generativelanguage.googleapis.com/v1beta/openai")],
        key_variables: &["GEMINI_API_KEY"],
        default_model: Some("gemini-3.8-flash"),
        price_list: price_list!("google"),
    },
    Provider {
        name: "openrouter",
        endpoints: &everything_at("https://openrouter.ai/api/v1"),
        key_variables: &["OPENROUTER_API_KEY"],
        default_model: Some("anthropic/claude-sonnet-5.5"),
        price_list: price_list!("openrouter"),
    },
    Provider {
        name: "ollama",
        endpoints: &everything_at("http://localhost:11434/v1"),
        key_variables: &[],
        default_model: None,
        price_list: None,
    },
    Provider {
        name: COMPATIBLE,
        endpoints: &[],
        key_variables: &[],
        default_model: None,
        price_list: None,
    },
];

pub(super) const fn everything_at(url: &str) -> [(Wire, &str); 3] {
    [(Chat, url), (Messages, url), (Responses, url)]
}

pub(super) struct Family {
    /// Used where the price library does not know the model's own.
    pub window: u64,
    /// What a turn asks for. Many models allow more, but each call holds this much of the budget.
    pub output_limit: u64,
    pub images: bool,
}

/// A guess that is too high is corrected by the provider's first complaint.
pub(super) fn family(id: &str) -> Family {
    const FAMILIES: &[(&str, u64, u64, bool)] = &[
        ("claude-3", 200_000, 8_192, true),
        ("claude", 200_000, 32_000, true),
        ("gpt-4", 128_000, 16_384, true),
        ("gpt-oss", 131_072, 32_000, false),
        ("gpt", 400_000, 32_000, true),
        ("gemini", 1_000_000, 32_000, true),
        ("deepseek-chat", 128_000, 8_192, false),
        ("deepseek", 128_000, 32_000, false),
        ("glm", 200_000, 32_000, false),
        ("kimi-k2-", 262_144, 32_000, false),
        ("kimi", 262_144, 32_000, true),
        ("qwen3", 262_144, 32_000, false),
        ("step-3", 256_000, 32_000, false),
    ];
    let id = id.rsplit('/').next().unwrap_or(id).to_lowercase();
    let known = FAMILIES.iter().find(|(prefix, ..)| id.starts_with(prefix));
    let (_, window, output_limit, images) = *known.unwrap_or(&("", 128_000, 16_384, false));
    Family { window, output_limit, images }
}

//! The custom resources that are understood.

use strum::{Display, EnumString, VariantArray};

/// A custom resource that makes pods, or gives a scraper jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Display, EnumString, VariantArray)]
#[allow(missing_docs, reason = "each is the kind of that name")]
pub enum ResourceKind {
    Prometheus,
    PrometheusAgent,
    VMAgent,
    OpenTelemetryCollector,
    AmazonCloudWatchAgent,
    DatadogAgent,
    ServiceMonitor,
    PodMonitor,
    Probe,
    ScrapeConfig,
    VMServiceScrape,
    VMPodScrape,
    VMProbe,
    VMScrapeConfig,
    VMNodeScrape,
    VMStaticScrape,
}

use ResourceKind::*;

impl ResourceKind {
    /// Its API group.
    pub fn group(self) -> &'static str {
        match self {
            Prometheus | PrometheusAgent | ServiceMonitor | PodMonitor | Probe | ScrapeConfig => {
                "monitoring.coreos.com"
            }
            VMAgent | VMServiceScrape | VMPodScrape | VMProbe | VMScrapeConfig | VMNodeScrape
            | VMStaticScrape => "operator.victoriametrics.com",
            OpenTelemetryCollector => "opentelemetry.io",
            AmazonCloudWatchAgent => "cloudwatch.aws.amazon.com",
            DatadogAgent => "datadoghq.com",
        }
    }

    /// Its name in URLs and in RBAC rules.
    pub fn plural(self) -> String {
        self.to_string().to_lowercase() + if self == Prometheus { "es" } else { "s" }
    }

    /// Whether an operator makes pods from it.
    pub fn makes_pods(self) -> bool {
        matches!(
            self,
            Prometheus
                | PrometheusAgent
                | VMAgent
                | OpenTelemetryCollector
                | AmazonCloudWatchAgent
                | DatadogAgent
        )
    }

    /// The kind that a component such as `prometheus.operator.podmonitors` takes jobs from.
    pub(crate) fn for_alloy(component: &str) -> Option<Self> {
        let plural = component.strip_prefix("prometheus.operator.")?;
        [ServiceMonitor, PodMonitor, Probe, ScrapeConfig]
            .into_iter()
            .find(|kind| kind.plural() == plural)
    }
}

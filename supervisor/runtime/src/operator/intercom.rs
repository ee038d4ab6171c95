//! An attempt's line to the operator.

use std::sync::Arc;

use ganger_connect::Ruling;
use ganger_protocol::event::Kind;
use ganger_protocol::usage::Usage;

use super::{Access, Clock, Desk, Oversight, Request};
use crate::attempt::Reporter;

/// The attempt's clock stands still while it waits for an answer.
#[derive(Clone)]
pub struct Intercom {
    pub(crate) desk: Arc<Desk>,
    pub(crate) reporter: Reporter,
    pub(crate) clock: Clock,
}

impl Intercom {
    /// Asks, unless the operator's oversight or an earlier answer decides.
    pub async fn approve(&self, access: Access) -> bool {
        let _stop = self.clock.stop();
        self.desk.approve(&self.reporter.origin, access).await.unwrap_or_else(|cause| {
            let text =
                format!("the approval holds for this run alone, as it cannot be saved: {cause}");
            self.reporter.emit(Kind::Notice { text });
            true
        })
    }

    /// Puts a host that is not allowed to the operator.
    pub(crate) fn into_appeal(self) -> impl Fn(String) -> Ruling + Send + Sync {
        move |host| {
            let intercom = self.clone();
            Box::pin(async move { intercom.approve(Access::Host(host)).await })
        }
    }

    pub fn oversight(&self) -> Oversight {
        self.desk.operator.oversight()
    }

    /// `None` if the operator will not answer.
    pub async fn ask(&self, question: String) -> Option<String> {
        let _stop = self.clock.stop();
        let request = |reply| Request::Question(question, reply);
        self.desk.operator.ask(&self.reporter.origin, request).await
    }

    /// Whether the budget is worth another try. `raise` is called if the operator agrees.
    pub(crate) async fn extend(&self, spent: Usage, raise: impl FnOnce()) -> bool {
        let _stop = self.clock.stop();
        let Ok(mut refused) = self.desk.refused_more.try_lock() else {
            // Another attempt is asking, and its answer holds for all.
            return !*self.desk.refused_more.lock().await;
        };
        if !*refused {
            let request = |reply| Request::Extend { spent, reply };
            *refused = self.desk.operator.ask(&self.reporter.origin, request).await != Some(true);
        }
        (!*refused).then(raise).is_some()
    }

    pub(crate) fn tell(&self, request: Request) {
        (self.desk.operator.attend)(&self.reporter.origin, request);
    }
}

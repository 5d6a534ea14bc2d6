//! Function calls, which are lowered in place so that constants and resources flow through them.

use super::prelude::*;

pub(super) const KERNELS: &[Kernel] = kernels! { cx;
    #[dynamic]
    PartitionedCall(args: [Edge; Tin]) -> (output: [Tout]) => call(cx, &cx.attr("f")?, &args);
    #[dynamic] #[effectful]
    StatefulPartitionedCall(args: [Edge; Tin]) -> (output: [Tout]) => call(cx, &cx.attr("f")?, &args);
};

/// The kernel of a node whose op is the name of a function.
pub(super) static CALL_BY_OP_NAME: Kernel = Kernel {
    op: "Call",
    dynamic: true,
    effectful: true,
    lower: |cx, outputs| {
        let arguments = cx.inputs.iter().map(|input| cx.xla().dereference(input)).collect::<Result<Vec<_>>>()?;
        outputs.extend(cx.call_with(cx.node.op(), cx.node.attrs()?, &arguments, cx.is_read)?);
        Ok(())
    },
    ..Kernel::UNFLAGGED
};

/// Whether a kernel's outputs are the results of the function that it calls, so that unread ones need no lowering.
pub(crate) fn is_call(kernel: &Kernel) -> bool {
    KERNELS.iter().chain([&CALL_BY_OP_NAME]).any(|call| call.op == kernel.op)
}

fn call(cx: &OpContext<'_>, function: &FunctionRef, arguments: &[Expression]) -> Result<Vec<Expression>> {
    cx.call_with(&function.name, function.attrs()?, arguments, cx.is_read)
}

package golang

// errorFormats has the Error method of the standard library's types, by import path
// and name. verbs has the ways in which a text can show a member. Both are filled by
// init, since an error's text holds that of others.
var errorFormats, verbs map[string]format

// errorTexts are the methods that are one text, and the same in every known release.
var errorTexts = map[string]string{
	"compress/bzip2.StructuralError":           "bzip2 data invalid: {}",
	"compress/flate.CorruptInputError":         "flate: corrupt input before offset {}",
	"compress/flate.InternalError":             "flate: internal error: {}",
	"compress/flate.ReadError":                 "flate: read error at offset {Offset}: {Err}",
	"compress/flate.WriteError":                "flate: write error at offset {Offset}: {Err}",
	"context.deadlineExceededError":            "context deadline exceeded",
	"crypto/aes.KeySizeError":                  "crypto/aes: invalid key size {}",
	"crypto/des.KeySizeError":                  "crypto/des: invalid key size {}",
	"crypto/rc4.KeySizeError":                  "crypto/rc4: invalid key size {}",
	"crypto/tls.CertificateVerificationError":  "tls: failed to verify certificate: {Err}",
	"crypto/tls.ECHRejectionError":             "tls: server rejected ECH",
	"crypto/tls.RecordHeaderError":             "tls: {Msg}",
	"crypto/tls.permanentError":                "{err}",
	"crypto/tls.timeoutError":                  "tls: DialWithDialer timed out",
	"crypto/x509.ConstraintViolationError":     "x509: invalid signature: parent certificate cannot sign this kind of certificate",
	"crypto/x509.UnhandledCriticalExtension":   "x509: unhandled critical extension",
	"debug/gosym.UnknownFileError":             "unknown file: {}",
	"debug/gosym.UnknownLineError":             "no code at {File}:{Line}",
	"encoding/ascii85.CorruptInputError":       "illegal ascii85 data at input byte {}",
	"encoding/asn1.StructuralError":            "asn1: structure error: {Msg}",
	"encoding/asn1.SyntaxError":                "asn1: syntax error: {Msg}",
	"encoding/base32.CorruptInputError":        "illegal base32 data at input byte {}",
	"encoding/base64.CorruptInputError":        "illegal base64 data at input byte {}",
	"encoding/json.SyntaxError":                "{msg}",
	"encoding/json.UnsupportedTypeError":       "json: unsupported type: {Type:type}",
	"encoding/json.UnsupportedValueError":      "json: unsupported value: {Str}",
	"encoding/xml.SyntaxError":                 "XML syntax error on line {Line}: {Msg}",
	"encoding/xml.TagPathError":                "{Struct:type} field {Field1:q} with tag {Tag1:q} conflicts with field {Field2:q} with tag {Tag2:q}",
	"encoding/xml.UnmarshalError":              "{}",
	"encoding/xml.UnsupportedTypeError":        "xml: unsupported type: {Type:type}",
	"errors.errorString":                       "{s}",
	"errors.joinError":                         "{errs:lines}",
	"fmt.wrapError":                            "{msg}",
	"fmt.wrapErrors":                           "{msg}",
	"image/jpeg.FormatError":                   "invalid JPEG format: {}",
	"image/jpeg.UnsupportedError":              "unsupported JPEG feature: {}",
	"image/png.FormatError":                    "png: invalid format: {}",
	"image/png.UnsupportedError":               "png: unsupported feature: {}",
	"internal/poll.DeadlineExceededError":      "i/o timeout",
	"internal/poll.errNetClosing":              "use of closed network connection",
	"io/fs.PathError":                          "{Op} {Path}: {Err}",
	"math/big.ErrNaN":                          "{msg}",
	"net.DNSConfigError":                       "error reading DNS config: {Err}",
	"net.InvalidAddrError":                     "{}",
	"net.ParseError":                           "invalid {Type}: {Text}",
	"net.UnknownNetworkError":                  "unknown network {}",
	"net.canceledError":                        "operation was canceled",
	"net.notFoundError":                        "{s}",
	"net.temporaryError":                       "{s}",
	"net.timeoutError":                         "i/o timeout",
	"net/http.MaxBytesError":                   "http: request body too large",
	"net/http.ProtocolError":                   "{ErrorString}",
	"net/http.http2ConnectionError":            "connection error: {:h2}",
	"net/http.http2GoAwayError":                "http2: server sent GOAWAY and closed the connection; LastStreamID={LastStreamID}, ErrCode={ErrCode:h2}, debug={DebugData:q}",
	"net/http.http2connError":                  "http2: connection error: {Code:h2}: {Reason}",
	"net/http.http2duplicatePseudoHeaderError": "duplicate pseudo-header {:q}",
	"net/http.http2goAwayFlowError":            "connection exceeded flow control window size",
	"net/http.http2headerFieldNameError":       "invalid header field name {:q}",
	"net/http.http2httpError":                  "{msg}",
	"net/http.http2noCachedConnError":          "http2: no cached connection was available",
	"net/http.http2pseudoHeaderError":          "invalid pseudo-header {:q}",
	"net/http.httpError":                       "{err}",
	"net/http.nothingWrittenError":             "{error}",
	"net/http.requestBodyReadError":            "{error}",
	"net/http.timeoutError":                    "{err}",
	"net/http.tlsHandshakeTimeoutError":        "net/http: TLS handshake timeout",
	"net/http.transportReadFromServerError":    "net/http: Transport failed to read from server: {err}",
	"net/http.unsupportedTEError":              "{err}",
	"net/mail.charsetError":                    "charset not supported: {:q}",
	"net/netip.parsePrefixError":               "netip.ParsePrefix({in:q}): {msg}",
	"net/rpc.ServerError":                      "{}",
	"net/textproto.ProtocolError":              "{}",
	"net/url.Error":                            "{Op} {URL:q}: {Err}",
	"net/url.EscapeError":                      "invalid URL escape {:q}",
	"net/url.InvalidHostError":                 "invalid character {:q} in host name",
	"os.LinkError":                             "{Op} {Old} {New}: {Err}",
	"os.SyscallError":                          "{Syscall}: {Err}",
	"os/exec.Error":                            "exec: {Name:q}: {Err}",
	"os/exec.ExitError":                        "{ProcessState.status:wait}",
	"os/exec.wrappedError":                     "{prefix}: {err}",
	"os/signal.signalError":                    "{}",
	"os/user.UnknownGroupError":                "group: unknown group {}",
	"os/user.UnknownGroupIdError":              "group: unknown groupid {}",
	"os/user.UnknownUserError":                 "user: unknown user {}",
	"os/user.UnknownUserIdError":               "user: unknown userid {}",
	"regexp/syntax.Error":                      "error parsing regexp: {Code}: `{Expr}`",
	"runtime.errorAddressString":               "runtime error: {msg}",
	"runtime.errorString":                      "runtime error: {}",
	"runtime.plainError":                       "{}",
	"strconv.NumError":                         "strconv.{Func}: parsing {Num:q}: {Err}",
	"text/template.ExecError":                  "{Err}",
	"time.fileSizeError":                       "time: file {} is too large",
	"time.parseDurationError":                  "time: {message} {value:timeq}",
}

// addressFormats has the String method of each net.Addr.
var addressFormats = map[string]format{
	"net.TCPAddr": hostPort, "net.UDPAddr": hostPort,
	"net.IPAddr":   inTurn(text("{IP:ip}"), optional("Zone", "%{Zone}")),
	"net.UnixAddr": text("{Name}"),
	"net.fileAddr": text("{}"),
	"net.pipeAddr": text("pipe"),
}

// tlsAlerts are those that every known release names.
var tlsAlerts = []string{
	0: "close notify", 10: "unexpected message", 20: "bad record MAC", 21: "decryption failed",
	22: "record overflow", 30: "decompression failure", 40: "handshake failure", 42: "bad certificate",
	43: "unsupported certificate", 44: "revoked certificate", 45: "expired certificate", 46: "unknown certificate",
	47: "illegal parameter", 48: "unknown certificate authority", 49: "access denied", 50: "error decoding message",
	51: "error decrypting message", 60: "export restriction", 70: "protocol version not supported", 71: "insufficient security level",
	80: "internal error", 86: "inappropriate fallback", 90: "user canceled", 100: "no renegotiation",
	109: "missing extension", 110: "unsupported extension", 111: "certificate unobtainable", 112: "unrecognized name",
	113: "bad certificate status response", 114: "bad certificate hash value", 115: "unknown PSK identity", 116: "certificate required",
	120: "no application protocol",
}

var http2Codes = []string{
	"NO_ERROR", "PROTOCOL_ERROR", "INTERNAL_ERROR", "FLOW_CONTROL_ERROR", "SETTINGS_TIMEOUT", "STREAM_CLOSED", "FRAME_SIZE_ERROR",
	"REFUSED_STREAM", "CANCEL", "COMPRESSION_ERROR", "CONNECT_ERROR", "ENHANCE_YOUR_CALM", "INADEQUATE_SECURITY", "HTTP_1_1_REQUIRED",
}

func init() {
	verbs = map[string]format{
		"q": quoted, "timeq": timeQuoted, "type": typeName, "lines": joined, "wait": waitStatus,
		"desc": descriptorName, "h2": oneOf(http2Codes), "ip": ipAddress, "addr": method("String", addressFormats),
	}
	alert := inTurn(text("tls: "), oneOf(tlsAlerts))
	intoField := text("json: cannot unmarshal {Value} into Go struct field {Struct}.{Field} of type {Type:type}")
	intoValue := text("json: cannot unmarshal {Value} into Go value of type {Type:type}")
	errorFormats = map[string]format{
		"crypto/tls.alert": alert, "crypto/tls.AlertError": alert,
		"net/http.http2StreamError":  inTurn(text("stream error: stream ID {StreamID}; {Code:h2}"), optional("Cause", "; {Cause}")),
		"runtime.TypeAssertionError": failedAssertion,
		"crypto/x509.CertificateInvalidError": byNumber("Reason",
			text("x509: certificate is not authorized to sign other certificates"),
			text("x509: certificate has expired or is not yet valid: {Detail}")),
		"crypto/x509.SystemRootsError":      inTurn(text("x509: failed to load system roots and no roots provided"), optional("Err", "; {Err}")),
		"crypto/x509.UnknownAuthorityError": ifSet("hintErr", unspelled, text("x509: certificate signed by unknown authority")),
		"encoding/csv.ParseError":           csvError,
		"encoding/json.MarshalerError": inTurn(text("json: error calling "), ifSet("sourceFunc", text("{sourceFunc}"), text("MarshalJSON")),
			text(" for type {Type:type}: {Err}")),
		"encoding/json.InvalidUnmarshalError": ifSet("Type", invalidUnmarshal, text("json: Unmarshal(nil)")),
		"encoding/json.UnmarshalTypeError":    without("Err", ifSet("Struct", intoField, ifSet("Field", intoField, intoValue))),
		"net.AddrError":                       inTurn(optional("Addr", "address {Addr}: "), text("{Err}")),
		"net.DNSError":                        inTurn(text("lookup {Name}"), optional("Server", " on {Server}"), text(": {Err}")),
		"net.OpError": inTurn(text("{Op}"), optional("Net", " {Net}"),
			ifSet("Source", inTurn(text(" {Source:addr}"), optional("Addr", "->{Addr:addr}")), optional("Addr", " {Addr:addr}")), text(": {Err}")),
		"net/netip.parseAddrError": inTurn(text("ParseAddr({in:q}): {msg}"), optional("at", " (at {at:q})")),
		"runtime.boundsError":      outOfBounds,
		"syscall.Errno":            errno,
		"time.ParseError": inTurn(text("parsing time {Value:timeq}"),
			ifSet("Message", text("{Message}"), text(" as {Layout:timeq}: cannot parse {ValueElem:timeq} as {LayoutElem:timeq}"))),
	}
	for name, template := range errorTexts {
		errorFormats[name] = text(template)
	}
}

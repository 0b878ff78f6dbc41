// VMware's vCenter simulator with its tag service, on plain HTTP. Debian ships only the library.
// It reads its settings as JSON from the file that its argument names.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/url"
	"os"
	"strings"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/simulator/esx"
	_ "github.com/vmware/govmomi/vapi/simulator"
)

type settings struct {
	User, Password, Version, EsxiVersion string
	Clusters, Machines                   int
	FreeGB                               int64
	// Those that vSphere has gained since the simulator's data was recorded.
	Privileges []string
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func equipHosts(given settings) {
	for _, entity := range simulator.Map.All("HostSystem") {
		host := entity.(*simulator.HostSystem)
		host.Name = strings.ToLower(strings.ReplaceAll(host.Name, "_", "-")) + ".corp.test"
		host.Config.Product.Version = given.EsxiVersion
		host.Summary.Hardware.NumCpuThreads = 32
		host.Summary.Hardware.MemorySize = 256 << 30
	}
	for _, entity := range simulator.Map.All("Datastore") {
		entity.(*simulator.Datastore).Summary.FreeSpace = given.FreeGB << 30
	}
}

func main() {
	var given settings
	text, err := os.ReadFile(os.Args[1])
	must(err)
	must(json.Unmarshal(text, &given))
	for index := range esx.RoleList {
		if role := &esx.RoleList[index]; role.RoleId == -1 {
			role.Privilege = append(role.Privilege, given.Privileges...)
		}
	}
	model := simulator.VPX()
	model.Host, model.ClusterHost, model.Cluster, model.Machine = 0, 2, given.Clusters, given.Machines
	model.Autostart = false
	model.ServiceContent.About.Version = given.Version
	model.ServiceContent.About.ApiVersion = given.Version + ".0"
	must(model.Create())
	equipHosts(given)
	model.Service.RegisterEndpoints = true
	model.Service.Listen = &url.URL{Host: "127.0.0.1:8989", User: url.UserPassword(given.User, given.Password)}
	fmt.Println(model.Service.NewServer().URL.Host)
	select {}
}
